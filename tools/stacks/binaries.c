#include "stacks/binaries.h"

#include <string.h>

#include "base/file.h"

#define DELETED " (deleted)"

static struct binary *intern_binary(struct binaries *binaries, const char *key,
                                    enum module_kind kind, const char *path)
{
    uint32_t id = intern_add_string(&binaries->keys, key);
    struct binary **slot = vector_at(&binaries->by_key, id);
    if (*slot)
        return *slot;
    struct module module = {.kind = kind, .path = stack_table_add_string(binaries->table, path)};
    struct binary *binary = *slot = xcalloc(1, sizeof *binary);
    binary->kind = kind;
    binary->path = stack_table_string(binaries->table, module.path);
    binary->module = stack_table_add_module(binaries->table, &module);
    *vector_at(&binaries->by_module, binary->module) = binary;
    return binary;
}

static void adopt_file(struct binaries *binaries, struct binary *binary, struct elf_file *file)
{
    binary->file = file;
    if (!file)
        return;
    struct module *module = &binaries->table->modules.items[binary->module];
    module->build_id = stack_table_add_string(binaries->table, file->build_id);
    vector_each (segment, &file->segments) {
        if (!(segment->p_flags & PF_X))
            continue;
        if (!module->limit) {
            module->start = segment->p_vaddr;
            module->file_offset = segment->p_offset;
        }
        module->limit = segment->p_vaddr + segment->p_memsz;
    }
}

static struct elf_file *find_file(const struct record *map, const char *path, const char *build_id)
{
    unsigned long long start = map->map.start, end = start + map->map.length;
    char *places[] = {
        xasprintf("/proc/%d/root%s", map->pid, path),
        xstrdup(path),
        xasprintf("/proc/%d/map_files/%llx-%llx", map->pid, start, end), /* needs privilege */
        xasprintf("/proc/%d/exe", map->pid),
    };
    struct elf_file *found = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        struct elf_file *file = found ? NULL : elf_file_open(places[i]);
        if (file && (*build_id ? strcmp(file->build_id, build_id) == 0
                               : file->status.st_ino == map->map.inode))
            found = file;
        else
            elf_file_close(file);
        free(places[i]);
    }
    return found;
}

static struct binary *file_binary(struct binaries *binaries, const struct record *map)
{
    char build_id[BUILD_ID_HEX_SIZE];
    build_id_to_hex(map->map.build_id, map->map.build_id_size, build_id);
    size_t length = strlen(map->map.path);
    char *path = xstrndup(map->map.path,
                          length - (has_extension(map->map.path, DELETED) ? strlen(DELETED) : 0));
    char *key = xasprintf("%s %llu %s", build_id, (unsigned long long)map->map.inode, path);
    struct binary *binary = intern_binary(binaries, key, MODULE_FILE, path);
    if (!binary->file) {
        binaries->table->modules.items[binary->module].build_id =
            stack_table_add_string(binaries->table, build_id);
        adopt_file(binaries, binary, find_file(map, path, build_id));
    }
    free(key);
    free(path);
    return binary;
}

static bool is_generated_code(const char *path)
{
    return path[0] != '/' || has_prefix(path, "//anon") || has_prefix(path, "/anon_hugepage") ||
           has_prefix(path, "/dev/zero") || has_prefix(path, "/SYSV");
}

struct binary *binaries_for_map(struct binaries *binaries, const struct record *map)
{
    /* A 32-bit process has another vDSO than cst's, at a 32-bit address. */
    if (strcmp(map->map.path, "[vdso]") == 0 && map->map.start > UINT32_MAX) {
        struct binary *vdso = intern_binary(binaries, "[vdso]", MODULE_FILE, "[vdso]");
        if (!vdso->file)
            adopt_file(binaries, vdso, elf_file_open_vdso());
        return vdso;
    }
    if (is_generated_code(map->map.path))
        return intern_binary(binaries, "[jit]", MODULE_JIT, "[jit]");
    return file_binary(binaries, map);
}

struct binary *binaries_kernel(struct binaries *binaries)
{
    return intern_binary(binaries, "[kernel]", MODULE_KERNEL, "[kernel]");
}

struct binary *binaries_of_module(const struct binaries *binaries, uint64_t module)
{
    return module < binaries->by_module.count ? binaries->by_module.items[module] : NULL;
}

bool binary_function_start(struct binary *binary, uint64_t address, uint64_t *start)
{
    if (binary->file && !binary->own_symbols_loaded) {
        binary->own_symbols_loaded = true;
        symbols_add_elf(&binary->own_symbols, binary->file);
        symbols_sort(&binary->own_symbols);
    }
    const struct symbol *symbol = symbols_find(&binary->own_symbols, address);
    if (symbol)
        *start = symbol->start;
    return symbol != NULL;
}

void binaries_free(struct binaries *binaries)
{
    vector_each (binary, &binaries->by_key) {
        elf_file_close((*binary)->file);
        symbols_free(&(*binary)->symbols);
        symbols_free(&(*binary)->own_symbols);
        free(*binary);
    }
    vector_free(&binaries->by_key);
    vector_free(&binaries->by_module);
    intern_free(&binaries->keys);
}
