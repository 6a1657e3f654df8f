/* Tells cst that the object was loaded, and whether the program's calls will reach it. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "preload/allocator.h"
#include "preload/channel.h"

/* pthread_atfork is a static stub around this, in a library that we do not link. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *object) __attribute__((weak));

static bool has_go_note(const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) + 4 <= size;) {
        const Elf64_Nhdr *note = (const void *)(notes + at);
        if (note->n_namesz == 4 && memcmp(note + 1, "Go\0", 4) == 0)
            return true;
        at += sizeof *note + ((note->n_namesz + 3UL) & ~3UL) + ((note->n_descsz + 3UL) & ~3UL);
    }
    return false;
}

static bool is_mapped(const struct dl_phdr_info *program, const Elf64_Phdr *part)
{
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *load = &program->dlpi_phdr[i];
        if (load->p_type == PT_LOAD && load->p_vaddr <= part->p_vaddr &&
            part->p_vaddr + part->p_memsz <= load->p_vaddr + load->p_memsz)
            return true;
    }
    return false;
}

/* The first object is the program, and any answer but 0 ends the walk. */
static int look_for_go(struct dl_phdr_info *program, size_t size, void *found)
{
    (void)size;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &program->dlpi_phdr[i];
        if (part->p_type == PT_NOTE && is_mapped(program, part))
            *(bool *)found |=
                has_go_note((char *)program->dlpi_addr + part->p_vaddr, part->p_memsz);
    }
    return 1;
}

/* A malloc in the executable comes before ours, and will not take the token. */
static bool has_own_malloc(void)
{
    allocation_is_counted = true;
    void *volatile block = malloc(1);
    bool bypassed = allocation_is_counted;
    allocation_is_counted = false;
    free(block);
    bool prefixed = dlsym(RTLD_DEFAULT, "je_malloc"); /* as Redis bundles it */
    dlerror();
    return bypassed || prefixed;
}

static void after_fork(void)
{
    int saved_errno = errno;
    channel_after_fork();
    sampling_after_fork();
    errno = saved_errno;
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    /* What the lookups allocate is not the program's. */
    struct countdown before = countdowns[RING_ALLOCATED];
    countdowns[RING_ALLOCATED].left_bytes = UINT64_MAX;
    next_find(WRAPPED_malloc);
    channel_open();
    bool is_go = false;
    dl_iterate_phdr(look_for_go, &is_go);
    channel_tell(is_go              ? NEWS_LOADED_GO
                 : has_own_malloc() ? NEWS_LOADED_OWN_MALLOC
                                    : NEWS_LOADED,
                 (const char *)getauxval(AT_EXECFN) ?: "");
    if (__register_atfork)
        __register_atfork(NULL, NULL, after_fork, NULL);
    countdowns[RING_ALLOCATED] = before;
    errno = saved_errno;
}
