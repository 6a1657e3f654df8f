#include "annotate/listing/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "annotate/listing/function.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "profile/formats/named_frames.h"
#include "stacks/content_id.h"
#include "stacks/symbols/debuginfod.h"

enum {
    DOWNLOAD_WAIT_S = 10,
    NOBODY = 65534,
};

#define REMEDY "Give the file that ran, or its directory, with --binary."

static const char *recorded_path(const struct listing_file *file)
{
    return stack_table_string(file->table, file->module.path);
}

static const char *recorded_id(const struct listing_file *file)
{
    return stack_table_string(file->table, file->module.build_id);
}

static bool has_same_layout(const struct module *module, const struct elf_file *elf)
{
    uint64_t start = 0, limit = 0;
    vector_each (segment, &elf->segments) {
        if (segment->p_flags & PF_X) {
            start = limit ? start : segment->p_vaddr;
            limit = segment->p_vaddr + segment->p_memsz;
        }
    }
    return !module->limit || (module->start == start && module->limit == limit);
}

/* Whether the file gives each sampled place the function and line that the profile has for it. */
static bool has_same_names(const struct listing_file *file)
{
    bool same = true;
    struct source_lines now = {0};
    for (size_t i = 0; same && i < file->leaves.count; i++) {
        const struct listing_leaf *leaf = &file->leaves.items[i];
        uint64_t address;
        same = elf_file_address(file->binary.file, leaf->offset, &address);
        if (!same || !symbols_find(&file->names->functions, address))
            continue;
        listing_function_lines(file, address, &now);
        size_t count;
        const struct source_line *then = stack_table_lines(file->table, leaf->frame, &count);
        if (!count || !name_is_function(stack_table_string(file->table, then->function)))
            continue;
        uint32_t line = now.lines.items[now.lines.count - 1].line;
        same = then->function == now.lines.items[0].function &&
               (!line || !then[count - 1].line || line == then[count - 1].line);
    }
    vector_free(&now.lines);
    return same;
}

static int check_file(struct listing_file *file, struct error *error)
{
    const struct elf_file *elf = file->binary.file;
    const char *wanted = recorded_id(file);
    char id[BUILD_ID_HEX_SIZE];
    if (*wanted && (!content_id_of(elf, id) || strcmp(id, wanted) != 0))
        return error_set(error, 0,
                         "%s is not the build that was sampled: its build id is %s, and the "
                         "recording's is %s. " REMEDY,
                         file->path, *elf->build_id ? elf->build_id : "missing", wanted);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return error_set(error, 0, "%s is neither x86-64 nor arm64 code", file->path);
    file->architecture = header.e_machine == EM_X86_64 ? ARCHITECTURE_X86_64 : ARCHITECTURE_ARM64;
    vector_each (segment, &elf->segments)
        if (segment->p_flags & PF_X && segment->p_filesz < segment->p_memsz &&
            !elf_file_section(elf, ".text", &(GElf_Shdr){0}))
            return error_set(error, 0, "%s has debug information, but no instructions. " REMEDY,
                             file->path);
    return 0;
}

static void load_names(struct listing_file *file, const char *debug_path)
{
    struct elf_file *debug = debug_path ? elf_file_open(debug_path) : NULL;
    if (debug && (!elf_file_has_dwarf(debug) || elf_file_has_dwarf(file->binary.file))) {
        elf_file_close(debug);
        debug = NULL;
    }
    file->names = names_load_with(&file->binary, debug, NULL);
    if (!file->names->sources && *file->binary.file->build_id && debug_file_can_download()) {
        _Atomic uint64_t deadline_ns = clock_now_ns() + DOWNLOAD_WAIT_S * NS_PER_S;
        struct names *better = names_download(&file->binary, &deadline_ns);
        if (better) {
            names_free(file->names);
            file->names = better;
        }
    }
    symbols_add_elf(&file->aliases, file->binary.file);
    if (file->names->debug.file && !elf_file_has_dwarf(file->binary.file))
        symbols_add_elf(&file->aliases, file->names->debug.file);
}

static void forget_file(struct listing_file *file)
{
    names_free(file->names);
    elf_file_close(file->binary.file);
    symbols_free(&file->aliases);
    disassembler_free(file->disassembler);
    free(file->path);
    file->disassembler = NULL;
    file->names = NULL;
    file->binary.file = NULL;
    file->path = NULL;
}

static int try_file(struct listing_file *file, const char *path, const char *debug_path,
                    struct error *error)
{
    forget_file(file);
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    file->path = xstrdup(path);
    errno = 0;
    file->binary = (struct binary){MODULE_FILE, .path = file->path, .root = {.path = ""},
                                   .file = is_vdso ? elf_file_open_vdso() : elf_file_open(path),
                                   .is_vdso = is_vdso};
    if (!file->binary.file && (errno == EMFILE || errno == ENFILE))
        return error_errno(error, "cannot read %s", path);
    if (!file->binary.file && !is_vdso && access(path, R_OK) < 0) {
        int code = errno;
        return error_set(error, code, "cannot read %s: %s. " REMEDY, path, strerror(code));
    }
    if (!file->binary.file)
        return error_set(error, 0, "%s is not a program or library. " REMEDY, path);
    if (is_vdso && strcmp(file->binary.file->build_id, recorded_id(file)) != 0)
        return error_set(error, 0,
                         "the vDSO is part of the kernel, and this kernel's is not the one that "
                         "was sampled. Annotate it on the machine that made the recording.");
    if (check_file(file, error) < 0 ||
        !(file->disassembler = disassembler_new(file->architecture, error)))
        return -1;
    load_names(file, debug_path);
    if (file->names->unreadable)
        return error_set(error, 0, "%s changed while it was being read", path);
    if (!*recorded_id(file) &&
        (!has_same_layout(&file->module, file->binary.file) || !has_same_names(file)))
        return error_set(error, 0,
                         "%s is not the build that was sampled: the recording has no build id for "
                         "it, but its code has moved. " REMEDY,
                         path);
    return 0;
}

/* A file that was named, or the one of the module's name in a directory. NULL if there is none. */
static char *given_path(const struct listing_file *file, const char *given, bool any_name)
{
    const char *name = path_basename(recorded_path(file));
    struct stat status;
    if (stat(given, &status) == 0 && !S_ISDIR(status.st_mode))
        return any_name || strcmp(path_basename(given), name) == 0 ? xstrdup(given) : NULL;
    char *path = xasprintf("%s/%s", given, name);
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static int find_file(struct listing_file *file, const struct listing_options *options,
                     const struct symbol_directories *directories, struct error *error)
{
    const char *id = recorded_id(file);
    struct build_files found =
        *id ? symbol_directories_find(directories, id) : (struct build_files){0};
    struct error other;
    if (found.code && try_file(file, found.code, found.symbols, &other) == 0)
        return 0;
    if (try_file(file, recorded_path(file), found.symbols, error) == 0)
        return 0;
    /* Without a build id, only trying tells. With one, this says why the user's file is no good. */
    for (size_t i = 0; i < options->binary_count; i++) {
        char *path = given_path(file, options->binaries[i], options->binary_count == 1 || !*id);
        int result = path ? try_file(file, path, found.symbols, error) : -1;
        free(path);
        if (result == 0)
            return 0;
    }
    forget_file(file);
    return -1;
}

int listing_file_open(struct listing_file *file, const struct listing_options *options,
                      const struct symbol_directories *directories, struct error *error)
{
    if (!file->tried)
        find_file(file, options, directories, &file->failure);
    file->tried = true;
    if (file->names)
        return 0;
    *error = file->failure;
    return -1;
}

void listing_file_add_notes(const struct listing_file *file, struct notes *notes)
{
    if (!*recorded_id(file))
        notes_add(notes,
                  "Not sure that %s is the build that ran: it has no build id. Its size, names and "
                  "lines agree with the recording. Link with -Wl,--build-id to be sure.",
                  file->path);
    if (!file->names->sources && !file->binary.is_vdso)
        notes_add(notes,
                  "Not seen: the source lines of %s (no debug information). Compile with -g, or "
                  "install its debug symbols.",
                  path_basename(file->path));
}

uid_t listing_file_author(const struct listing_file *file)
{
    const struct elf_file *parts[] = {file->binary.file, file->names->debug.file,
                                      file->names->shared.file};
    uid_t author = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        if (!parts[i])
            continue;
        const struct stat *status = &parts[i]->status;
        bool shared = status->st_mode & S_IWOTH ||
                      (status->st_mode & S_IWGRP && status->st_gid && !status->st_uid);
        if (shared || (author && status->st_uid && status->st_uid != author))
            return NOBODY;
        author = author ?: status->st_uid;
    }
    return author;
}

void listing_file_close(struct listing_file *file)
{
    forget_file(file);
    vector_free(&file->leaves);
    vector_free(&file->taken_addresses);
}

uint8_t *listing_file_read(const struct listing_file *file, uint64_t start, uint64_t end,
                           uint64_t *offset)
{
    const struct elf_file *elf = file->binary.file;
    uint64_t size = end - start,
             file_size = elf->image ? elf->image_size : (uint64_t)elf->status.st_size;
    vector_each (segment, &elf->segments) {
        uint64_t into = start - segment->p_vaddr;
        *offset = segment->p_offset + into;
        if (into >= segment->p_filesz || size > segment->p_filesz - into || *offset > file_size ||
            size > file_size - *offset)
            continue;
        uint8_t *bytes = xmalloc(size);
        if (elf->image)
            return memcpy(bytes, (const char *)elf->image + *offset, size);
        if (pread(elf->fd, bytes, size, (off_t)*offset) == (ssize_t)size && elf_file_unchanged(elf))
            return bytes;
        free(bytes);
    }
    return NULL;
}
