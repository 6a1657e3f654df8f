/* An open program or library: its identity, and where its bytes go in memory.
 *
 * The file is read, not mapped, so that whoever truncates it cannot crash cst.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/memory.h"

enum {
    BUILD_ID_HEX_SIZE = 2 * 64 + 1
};

struct elf_file {
    Elf *elf;
    int fd;      /* -1 for an image in memory */
    void *image; /* or NULL */
    size_t image_size;
    bool borrowed;                    /* the fd is another elf_file's */
    struct stat status;               /* when it was opened */
    char build_id[BUILD_ID_HEX_SIZE]; /* empty if it has none */
    VECTOR(GElf_Phdr) segments;       /* the loadable ones */
    VECTOR(void *) buffers;           /* from malloc: freed when it is closed */
};

/* NULL unless `path` is a regular ELF file that can be read. errno is then ENOEXEC if the file is
 * of another kind. */
struct elf_file *elf_file_open(const char *path);
/* The vDSO, the small library that the kernel maps into every process; taken from cst's own. */
struct elf_file *elf_file_open_vdso(void);
/* Takes `image`, which came from malloc. NULL unless it is ELF. */
struct elf_file *elf_file_from_image(void *image, size_t size);
/* A second handle, for another thread: libelf's are not to be shared. Close it before `file`. */
struct elf_file *elf_file_reopen(const struct elf_file *file);
void elf_file_close(struct elf_file *file);

uint64_t elf_file_size(const struct elf_file *file);
bool elf_file_is_32_bit(const struct elf_file *file);
/* EM_X86_64 or the like. */
int elf_file_machine(const struct elf_file *file);
/* Copies bytes of the file, and returns how many it had. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size);
/* Up to `*size` bytes from `address`, as far as their segment goes, with the pointers that the
 * loader would fill in. Sets `*size`. A zero follows them, to end any string. The caller frees
 * them. NULL if no segment has that address. */
uint8_t *elf_file_load(const struct elf_file *file, uint64_t address, uint64_t *size);
/* Whether it still holds what it held when it was opened. */
bool elf_file_unchanged(const struct elf_file *file);
/* The address that the file's symbols and debug information use for the code at `offset`. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* A section's bytes, or NULL. */
Elf_Data *elf_file_data(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Steps to the next section, from NULL to the first. */
bool elf_file_next_section(const struct elf_file *file, Elf_Scn **section, GElf_Shdr *header);
/* Visits the content of each note with that owner and type. */
typedef void note_visitor(const char *bytes, size_t size, void *context);
void elf_file_notes(const struct elf_file *file, const char *owner, uint32_t type,
                    note_visitor *visit, void *context);
bool elf_file_has_dwarf(const struct elf_file *file);

void build_id_to_hex(const void *bytes, size_t size, char hex[BUILD_ID_HEX_SIZE]);
