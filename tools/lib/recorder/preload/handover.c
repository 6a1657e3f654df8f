#include "recorder/preload/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process/time_namespace.h"
#include "base/text.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10 /* since Linux 6.3 */
#endif

enum {
    FIRST_FD = 56, /* after those of cst.h: programs count on getting the lowest */
    FIXED_SIZE = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW /* so nobody gets a SIGBUS */
};

__asm__(".pushsection .rodata\n"
        "preload_object:\n"
        ".incbin \"generated/preload.so\"\n"
        "preload_object_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char preload_object[], preload_object_end[];

static int latest_object_fd = -1;

static int create_file(const char *name, unsigned flags)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
    if (fd < 0)
        fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FD);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

/* Sealed, or a worker that has dropped its privilege could change the code of its master. */
static int create_object(struct preload_handover *handover, struct error *error)
{
    ssize_t size = (ssize_t)((uintptr_t)preload_object_end - (uintptr_t)preload_object);
    int fd = handover->object_fd = create_file("cst-preload", MFD_EXEC);
    if (fd < 0 || write(fd, preload_object, size) != size ||
        fcntl(fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE) < 0)
        return error_errno(error, "cannot create the object to preload");
    return 0;
}

static int create_memory(struct preload_handover *handover, struct error *error)
{
    int fd = handover->memory_fd = create_file("cst-preload-rings", 0);
    void *memory = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)preload_file_bytes()) == 0 &&
        fcntl(fd, F_ADD_SEALS, FIXED_SIZE) == 0)
        memory = mmap(NULL, preload_file_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_errno(error, "cannot map the rings of the preloaded object");
    madvise(memory, preload_file_bytes(), MADV_DONTDUMP);
    handover->header = memory;
    return 0;
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/* Ours comes first, to see the calls that an allocator of the user's would answer. Under another
 * cst, it takes the place of that one's object: the two would count everything twice. */
static void set_preload(struct target *target, int object_fd)
{
    struct text list = {0};
    text_printf(&list, "/proc/self/fd/%d", object_fd);
    char *theirs = xstrdup(getenv("LD_PRELOAD") ?: ""), *rest = theirs;
    for (const char *name; (name = strsep(&rest, ": "));)
        if (*name && !(getenv(PRELOAD_VARIABLE) && fnmatch("/proc/*/fd/*", name, 0) == 0))
            text_printf(&list, ":%s", name);
    target_set_variable(target, xasprintf("LD_PRELOAD=%s", list.bytes));
    free(theirs);
    text_free(&list);
}

static void tell_command(const struct preload_handover *handover, struct target *target)
{
    target_share_fd(target, handover->object_fd, NULL);
    target_share_fd(target, handover->memory_fd, NULL);
    target_set_variable(target,
                        xasprintf(PRELOAD_VARIABLE "=%d:%d:%" PRIu64 ":%d:%" PRIu64, getpid(),
                                  handover->object_fd, inode_of(handover->object_fd),
                                  handover->memory_fd, inode_of(handover->memory_fd)));
    set_preload(target, handover->object_fd);
    /* A program built with AddressSanitizer would refuse to start behind any other library. */
    target_set_variable(target, xasprintf("ASAN_OPTIONS=verify_asan_link_order=0:%s",
                                          getenv("ASAN_OPTIONS") ?: ""));
}

static void close_files(const struct preload_handover *handover)
{
    if (handover->object_fd >= 0)
        close(handover->object_fd);
    if (handover->memory_fd >= 0)
        close(handover->memory_fd);
}

int preload_handover_open(struct preload_handover *handover, struct target *target,
                          uint32_t pid_namespace, struct error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < preload_file_bytes())
        return error_set(
            error, EFBIG,
            "the limit on file size (ulimit -f) is too low for the rings of the preloaded object");
    if (access("/proc/self/fd", F_OK) < 0)
        return error_set(error, ENOTSUP, "preloading needs /proc: mount -t proc proc /proc");
    *handover = (struct preload_handover){.object_fd = -1, .memory_fd = -1};
    if (create_object(handover, error) < 0 || create_memory(handover, error) < 0) {
        close_files(handover);
        return -1;
    }
    handover->header->pid_namespace = pid_namespace;
    handover->header->time_namespace = time_namespace_of(getpid());
    handover->header->clock_offset_ns = time_namespace_own_offset_ns();
    tell_command(handover, target);
    latest_object_fd = handover->object_fd;
    return 0;
}

void preload_handover_close(struct preload_handover *handover)
{
    if (!handover->header)
        return;
    /* Every `wanted` then reads as 0. */
    madvise(handover->header, preload_file_bytes(), MADV_REMOVE);
    munmap(handover->header, preload_file_bytes());
    close_files(handover);
    handover->header = NULL;
    latest_object_fd = -1;
}

int preload_handover_object_fd(void)
{
    return latest_object_fd;
}
