#include "fleet/symbolize/directories.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "base/clock.h"
#include "stacks/content_id.h"

enum quality {
    NO_SYMBOLS,
    SYMBOL_TABLE,
    DEBUG_INFORMATION
};

struct known_file {
    uint64_t stamp;
    char *build_id; /* NULL if it is no ELF file */
    bool has_code;
    enum quality quality;
};

struct choice {
    struct build_files files;
    enum quality quality;
};

/* What one search found. */
struct finds {
    struct intern paths, build_ids;
    VECTOR(struct known_file) files; /* by path */
    VECTOR(struct choice) choices;   /* by build id */
};

struct symbol_directories {
    char **roots; /* ends in NULL */
    struct finds finds;
};

struct symbol_directories *symbol_directories_new(const char *const *paths, size_t count,
                                                  struct error *error)
{
    struct symbol_directories *directories = xcalloc(1, sizeof *directories);
    directories->roots = xcalloc(count + 1, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        directories->roots[i] = xstrdup(paths[i]);
        if (stat(paths[i], &status) < 0) {
            error_errno(error, "cannot look for symbols in %s", paths[i]);
            symbol_directories_free(directories);
            return NULL;
        }
    }
    return directories;
}

static void finds_free(struct finds *finds)
{
    vector_each (file, &finds->files)
        free(file->build_id);
    vector_free(&finds->files);
    vector_free(&finds->choices);
    intern_free(&finds->paths);
    intern_free(&finds->build_ids);
}

void symbol_directories_free(struct symbol_directories *directories)
{
    if (!directories)
        return;
    for (char **root = directories->roots; *root; root++)
        free(*root);
    free((void *)directories->roots);
    finds_free(&directories->finds);
    free(directories);
}

static struct known_file examine(const char *path, uint64_t stamp)
{
    struct known_file known = {.stamp = stamp};
    struct elf_file *file = elf_file_open(path);
    char id[BUILD_ID_HEX_SIZE];
    GElf_Shdr header;
    if (file && content_id_of(file, id)) {
        known.build_id = xstrdup(id);
        known.has_code = elf_file_section(file, ".text", &header);
        known.quality = elf_file_has_dwarf(file)                     ? DEBUG_INFORMATION
                        : elf_file_section(file, ".symtab", &header) ? SYMBOL_TABLE
                                                                     : NO_SYMBOLS;
    }
    elf_file_close(file);
    return known;
}

/* The time of the last change moves with any write, rename or change of mode, and cannot be set. */
static struct known_file recall(struct finds *old, const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    uint64_t stamp = (uint64_t)status->st_ctim.tv_sec * NS_PER_S +
                     (uint64_t)status->st_ctim.tv_nsec + (uint64_t)status->st_size + status->st_ino;
    uint32_t id;
    if (!intern_find(&old->paths, entry->fts_path, strlen(entry->fts_path), &id) ||
        old->files.items[id].stamp != stamp)
        return examine(entry->fts_path, stamp);
    struct known_file known = old->files.items[id];
    old->files.items[id] = (struct known_file){0};
    return known;
}

static void consider(struct finds *finds, const char *path, const struct known_file *file)
{
    uint32_t build = intern_add_string(&finds->build_ids, file->build_id);
    struct choice *choice = vector_at(&finds->choices, build);
    choice->files.stamp += file->stamp;
    if (file->has_code && !choice->files.code)
        choice->files.code = path;
    if (file->quality > choice->quality) {
        choice->files.symbols = path;
        choice->quality = file->quality;
    }
}

void symbol_directories_search(struct symbol_directories *directories)
{
    struct finds found = {0};
    FTS *walk =
        *directories->roots ? fts_open(directories->roots, FTS_LOGICAL | FTS_NOCHDIR, NULL) : NULL;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F)
            continue;
        uint32_t id = intern_add_string(&found.paths, entry->fts_path);
        if (id < found.files.count)
            continue;
        vector_push(&found.files, recall(&directories->finds, entry));
        if (found.files.items[id].build_id)
            consider(&found, intern_get(&found.paths, id), &found.files.items[id]);
    }
    if (walk)
        fts_close(walk);
    finds_free(&directories->finds);
    directories->finds = found;
}

struct build_files symbol_directories_find(const struct symbol_directories *directories,
                                           const char *build_id)
{
    uint32_t build;
    if (!intern_find(&directories->finds.build_ids, build_id, strlen(build_id), &build))
        return (struct build_files){0};
    return directories->finds.choices.items[build].files;
}
