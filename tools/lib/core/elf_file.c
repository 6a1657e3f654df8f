#include "core/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/libelf.h"

void build_id_to_hex(const void *bytes, size_t size, char hex[BUILD_ID_HEX_SIZE])
{
    hex[0] = '\0';
    for (size_t i = 0; i < size && 2 * i + 2 < BUILD_ID_HEX_SIZE; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
}

bool elf_file_next_section(const struct elf_file *file, Elf_Scn **section, GElf_Shdr *header)
{
    while ((*section = libelf.elf_nextscn(file->elf, *section)))
        if (libelf.gelf_getshdr(*section, header))
            return true;
    return false;
}

static void visit_notes(Elf_Data *data, const char *owner, uint32_t type, note_visitor *visit,
                        void *context)
{
    GElf_Nhdr note;
    size_t next = 0, name_at, content_at;
    while (data && (next = libelf.gelf_getnote(data, next, &note, &name_at, &content_at))) {
        const char *bytes = data->d_buf;
        if (note.n_type == type && note.n_namesz > strlen(owner) && /* Go pads its name */
            memcmp(bytes + name_at, owner, strlen(owner) + 1) == 0)
            visit(bytes + content_at, note.n_descsz, context);
    }
}

void elf_file_notes(const struct elf_file *file, const char *owner, uint32_t type,
                    note_visitor *visit, void *context)
{
    GElf_Shdr header;
    bool in_sections = false;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        in_sections |= header.sh_type == SHT_NOTE;
        if (header.sh_type == SHT_NOTE)
            visit_notes(libelf.elf_getdata(section, NULL), owner, type, visit, context);
    }
    if (in_sections)
        return;
    /* Section headers can be stripped too, and are never in a process's memory. */
    GElf_Phdr segment;
    for (int i = 0; libelf.gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            visit_notes(
                libelf.elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, segment.p_filesz,
                                            segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                owner, type, visit, context);
}

static void keep_first_build_id(const char *bytes, size_t size, void *context)
{
    struct elf_file *file = context;
    if (!*file->build_id)
        build_id_to_hex(bytes, size, file->build_id);
}

static struct elf_file *read_headers(struct elf_file *file)
{
    size_t count;
    if (!file->elf || libelf.elf_kind(file->elf) != ELF_K_ELF ||
        libelf.elf_getphdrnum(file->elf, &count) < 0) {
        elf_file_close(file);
        errno = ENOEXEC;
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (libelf.gelf_getphdr(file->elf, (int)i, &segment) && segment.p_type == PT_LOAD)
            vector_push(&file->segments, segment);
    }
    elf_file_notes(file, "GNU", NT_GNU_BUILD_ID, keep_first_build_id, file);
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    /* The target chose this path. Opening a device can have effects, and a FIFO would block. */
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    errno = ENOEXEC;
    int fd =
        S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (fd < 0)
        return NULL;
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode) && libelf_load())
        file->elf = libelf.elf_begin(fd, ELF_C_READ, NULL);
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
    copy->elf = libelf.elf_begin(file->fd, ELF_C_READ, NULL);
    return read_headers(copy);
}

struct elf_file *elf_file_from_image(void *image, size_t size)
{
    struct elf_file *file = xcalloc(1, sizeof *file);
    *file = (struct elf_file){.fd = -1, .image = image, .image_size = size};
    file->elf = libelf_load() ? libelf.elf_memory(file->image, size) : NULL;
    return read_headers(file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    if (file->elf)
        libelf.elf_end(file->elf);
    if (file->fd >= 0 && !file->borrowed)
        close(file->fd);
    vector_each (buffer, &file->buffers)
        free(*buffer);
    vector_free(&file->buffers);
    free(file->image);
    vector_free(&file->segments);
    free(file);
}

uint64_t elf_file_size(const struct elf_file *file)
{
    return file->image ? file->image_size : (uint64_t)file->status.st_size;
}

bool elf_file_is_32_bit(const struct elf_file *file)
{
    return libelf.gelf_getclass(file->elf) == ELFCLASS32;
}

int elf_file_machine(const struct elf_file *file)
{
    GElf_Ehdr header;
    return libelf.gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
}

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size)
{
    if (offset >= elf_file_size(file))
        return 0;
    size = MIN(size, elf_file_size(file) - offset);
    if (file->image) {
        memcpy(to, (const char *)file->image + offset, size);
        return size;
    }
    ssize_t got = pread(file->fd, to, size, (off_t)offset);
    return got > 0 ? (size_t)got : 0;
}

bool elf_file_unchanged(const struct elf_file *file)
{
    struct stat now;
    return file->fd < 0 || (fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
                            now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
                            now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec);
}

/* Each segment has its own distance between offset and address: lld, unlike GNU ld, uses that. */
/* In a position-independent file, lld leaves pointers zero, and only their relocations say what
 * they point to. */
static void relocate(const struct elf_file *file, uint64_t address, uint8_t *bytes, uint64_t size)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        bool applies = header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC;
        Elf_Data *data = applies ? libelf.elf_getdata(section, NULL) : NULL;
        const Elf64_Rela *all = data ? data->d_buf : NULL;
        for (size_t i = 0; all && i < data->d_size / sizeof *all; i++) {
            uint64_t at = all[i].r_offset - address, type = ELF64_R_TYPE(all[i].r_info);
            if ((type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE) && at < size &&
                size - at >= sizeof all->r_addend)
                memcpy(bytes + at, &all[i].r_addend, sizeof all->r_addend);
        }
    }
}

uint8_t *elf_file_load(const struct elf_file *file, uint64_t address, uint64_t *size)
{
    vector_each (segment, &file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (into >= segment->p_filesz)
            continue;
        *size = MIN(MIN(*size, segment->p_filesz - into), elf_file_size(file));
        uint8_t *bytes = xcalloc(1, *size + 1);
        *size = elf_file_read(file, segment->p_offset + into, bytes, *size);
        if (segment->p_flags & PF_W && !elf_file_is_32_bit(file))
            relocate(file, address, bytes, *size);
        return bytes;
    }
    *size = 0;
    return NULL;
}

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
    if (libelf.elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, header);) {
        const char *found = libelf.elf_strptr(file->elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_data(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_file_section(file, name, header);
    Elf_Data *data = section ? libelf.elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}
