#include "core/probe_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "core/probe_path.h"

#if defined(__x86_64__)
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

/* clang-format off */
#define LIBELF_FUNCTIONS(each) \
    each(elf_version) each(elf_begin) each(elf_end) each(elf_nextscn) \
    each(elf_getdata) each(elf_strptr) each(elf_getshdrstrndx) each(gelf_getehdr) \
    each(gelf_getphdr) each(gelf_getshdr) each(gelf_getsym) each(gelf_getnote)
/* clang-format on */
#define DECLARE(function) __typeof__(function) *(function);
#ifdef CST_STATIC /* the portable build has the library linked in */
#define OPEN_LIBRARY() (&libelf)
#define BIND(function) &&(libelf.function = (function))
#else
#define OPEN_LIBRARY() dlopen("libelf.so.1", RTLD_NOW)
#define BIND(function) &&(libelf.function = dlsym(library, #function))
#endif

static struct {
    LIBELF_FUNCTIONS(DECLARE)
} libelf;

static bool load_libelf(void)
{
    void *library = OPEN_LIBRARY();
    return library LIBELF_FUNCTIONS(BIND) && libelf.elf_version(EV_CURRENT) != EV_NONE;
}

/* NULL, with errno set, if it cannot be read. The file is read as needed and never mapped, since a
 * mapping of a file that someone then truncates raises SIGBUS. */
static Elf *open_elf(const char *path, struct stat *status, int *kept_fd)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    bool regular = fstat(fd, status) == 0 && S_ISREG(status->st_mode);
    Elf *elf = regular ? libelf.elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (elf)
        *kept_fd = fd;
    else
        close(fd);
    errno = ENOEXEC;
    return elf;
}

static void open_debug_file(const char *build_id, size_t size, void *context)
{
    struct probe_file *file = context;
    struct text path = {0};
    struct stat status;
    text_add(&path, "/usr/lib/debug/.build-id/");
    for (size_t i = 0; i < size; i++)
        text_printf(&path, "%02x%s", (unsigned char)build_id[i], i ? "" : "/");
    text_add(&path, ".debug");
    if (!file->debug)
        file->debug = open_elf(path.bytes, &status, &file->debug_fd);
    text_free(&path);
}

int probe_file_open(struct probe_file *file, const char *name, struct error *error)
{
    *file = (struct probe_file){.path = probe_path_find(name, error)};
    if (!file->path)
        return -1;
    if (!load_libelf())
        return error_set(error, ENOENT, "probes need libelf.so.1, which cannot be loaded.");
    struct stat status;
    file->elf = open_elf(file->path, &status, &file->fd);
    if (!file->elf && errno != ENOEXEC)
        return error_errno(error, "cannot read %s", file->path);
    GElf_Ehdr header;
    if (!file->elf || !libelf.gelf_getehdr(file->elf, &header) ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN))
        return error_usage(
            error, "%s is not an ELF program or library. For a script, probe its interpreter.",
            file->path);
    if (header.e_machine != THIS_MACHINE)
        return error_usage(error, "%s is built for another architecture.", file->path);
    file->identity = (uint64_t)status.st_dev << 40 ^ status.st_ino;
    file->entry_address = header.e_entry;
    probe_file_notes(file, "GNU", NT_GNU_BUILD_ID, open_debug_file, file);
    return 0;
}

void probe_file_close(struct probe_file *file)
{
    if (file->elf) {
        libelf.elf_end(file->elf);
        close(file->fd);
    }
    if (file->debug) {
        libelf.elf_end(file->debug);
        close(file->debug_fd);
    }
    free(file->path);
}

/* Steps to the next section, from NULL to the first. */
static bool next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
    *section = elf ? libelf.elf_nextscn(elf, *section) : NULL;
    return *section && libelf.gelf_getshdr(*section, header);
}

static void visit_functions(Elf *elf, void (*visit)(const struct probe_symbol *, void *),
                            void *context)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; next_section(elf, &section, &header);) {
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *data = libelf.elf_getdata(section, NULL);
        GElf_Sym entry;
        for (int i = 0; data && libelf.gelf_getsym(data, i, &entry); i++) {
            int type = GELF_ST_TYPE(entry.st_info);
            struct probe_symbol symbol = {libelf.elf_strptr(elf, header.sh_link, entry.st_name),
                                          entry.st_value, entry.st_size, type == STT_GNU_IFUNC};
            if (symbol.name && entry.st_shndx != SHN_UNDEF && (type == STT_FUNC || symbol.indirect))
                visit(&symbol, context);
        }
    }
}

void probe_file_functions(const struct probe_file *file,
                          void (*visit)(const struct probe_symbol *, void *context), void *context)
{
    visit_functions(file->elf, visit, context);
    visit_functions(file->debug, visit, context);
}

void probe_file_notes(const struct probe_file *file, const char *owner, uint32_t type,
                      void (*visit)(const char *bytes, size_t size, void *context), void *context)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header);) {
        Elf_Data *data = header.sh_type == SHT_NOTE ? libelf.elf_getdata(section, NULL) : NULL;
        GElf_Nhdr note;
        size_t next = 0, name_at, content_at;
        while (data && (next = libelf.gelf_getnote(data, next, &note, &name_at, &content_at))) {
            const char *bytes = data->d_buf;
            if (note.n_type == type && note.n_namesz == strlen(owner) + 1 &&
                memcmp(bytes + name_at, owner, note.n_namesz) == 0)
                visit(bytes + content_at, note.n_descsz, context);
        }
    }
}

bool probe_file_section(const struct probe_file *file, const char *name, uint64_t *address)
{
    size_t names;
    if (libelf.elf_getshdrstrndx(file->elf, &names) < 0)
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; next_section(file->elf, &section, &header);) {
        const char *found = libelf.elf_strptr(file->elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0) {
            *address = header.sh_addr;
            return true;
        }
    }
    return false;
}

uint64_t probe_file_offset(const struct probe_file *file, uint64_t address, uint32_t access)
{
    GElf_Phdr segment;
    for (int i = 0; libelf.gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & access &&
            address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

uint64_t probe_file_address(const struct probe_file *file, uint64_t offset)
{
    GElf_Phdr segment;
    for (int i = 0; libelf.gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

bool probe_file_is_shadowed(const struct probe_file *file, uint64_t offset)
{
    uint64_t page_start = offset - offset % getpagesize();
    GElf_Phdr segment;
    for (int i = 0; libelf.gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t end = segment.p_offset + segment.p_filesz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && end > page_start &&
            end <= offset)
            return true;
    }
    return false;
}
