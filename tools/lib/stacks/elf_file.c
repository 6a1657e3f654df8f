#include "stacks/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

void build_id_to_hex(const void *bytes, size_t size, char hex[BUILD_ID_HEX_SIZE])
{
    hex[0] = '\0';
    for (size_t i = 0; i < size && 2 * i + 2 < BUILD_ID_HEX_SIZE; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
}

static struct elf_file *read_headers(struct elf_file *file)
{
    size_t count;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || elf_getphdrnum(file->elf, &count) < 0) {
        elf_file_close(file);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(file->elf, (int)i, &segment) && segment.p_type == PT_LOAD)
            vector_push(&file->segments, segment);
    }
    const void *build_id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    if (size > 0)
        build_id_to_hex(build_id, size, file->build_id);
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    /* The target chose this path. Opening a device can have effects, and a FIFO would block. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    elf_version(EV_CURRENT);
    if (file->fd >= 0 && fstat(file->fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
        file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    return read_headers(file);
}

struct elf_file *elf_file_open_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns addresses as numbers */
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_image(memcpy(xmalloc(size), header, size), size);
}

struct elf_file *elf_file_reopen(const struct elf_file *file)
{
    if (file->image)
        return elf_file_from_image(memcpy(xmalloc(file->image_size), file->image, file->image_size),
                                   file->image_size);
    struct elf_file *copy = xcalloc(1, sizeof *copy);
    *copy = (struct elf_file){.fd = file->fd, .borrowed = true, .status = file->status};
    copy->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    return read_headers(copy);
}

struct elf_file *elf_file_from_image(void *image, size_t size)
{
    struct elf_file *file = xcalloc(1, sizeof *file);
    *file = (struct elf_file){.fd = -1, .image = image, .image_size = size};
    elf_version(EV_CURRENT);
    file->elf = elf_memory(file->image, size);
    return read_headers(file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0 && !file->borrowed)
        close(file->fd);
    free(file->image);
    vector_free(&file->segments);
    free(file);
}

bool elf_file_unchanged(const struct elf_file *file)
{
    struct stat now;
    return file->fd < 0 || (fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
                            now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
                            now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec);
}

/* Each segment has its own distance between offset and address: lld, unlike GNU ld, uses that. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    vector_each (segment, &file->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_data(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_file_section(file, name, header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}
