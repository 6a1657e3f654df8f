#include "profile/formats/named_frames.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/io/file.h"

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
/* No file is this long, and x86-64 and arm64 have no such address. It fits SQLite's integers. */
#define FIRST_NAMED (UINT64_C(1) << 62)

static uint32_t find_or_add_module(struct stack_table *table, enum module_kind kind, string_id path)
{
    for (uint32_t i = 0; i < table->modules.count; i++)
        if (table->modules.items[i].kind == kind && table->modules.items[i].path == path)
            return i;
    return stack_table_add_module(table, &(struct module){.kind = kind, .path = path});
}

uint32_t named_frames_module(struct stack_table *table, enum module_kind kind)
{
    return find_or_add_module(table, kind, 0);
}

uint32_t named_frames_language_module(struct stack_table *table, const char *language,
                                      bool is_library)
{
    char path[48];
    snprintf(path, sizeof path, "[%s %s]", language, is_library ? "library" : "code");
    return find_or_add_module(table, MODULE_JIT, stack_table_add_string(table, path));
}

bool path_is_language_library(const char *path)
{
    return *path == '[' && has_extension(path, " library]");
}

bool path_is_language(const char *path)
{
    return (*path == '[' && has_extension(path, " code]")) || path_is_language_library(path);
}

string_id function_origin(const struct stack_table *table, const struct module *module,
                          const struct source_line *line)
{
    bool in_source = module->kind == MODULE_JIT && line->file &&
                     path_is_language(stack_table_string(table, module->path));
    return in_source ? line->file : module->path;
}

static uint64_t hash_string(uint64_t hash, const char *string)
{
    do
        hash = (hash ^ (unsigned char)*string) * FNV_PRIME;
    while (*string++);
    return hash;
}

bool named_frames_put(struct stack_table *table, uint32_t module, uint64_t offset,
                      const struct source_line *lines, size_t count, frame_id *frame)
{
    uint32_t next = intern_count(&table->frames);
    *frame = stack_table_add_frame(table, module, offset);
    if (*frame == next)
        stack_table_name_frame(table, *frame, lines, count);
    size_t known_count;
    const struct source_line *known = stack_table_lines(table, *frame, &known_count);
    return known_count == count && memcmp(known, lines, count * sizeof *lines) == 0;
}

frame_id named_frames_add(struct stack_table *table, uint32_t module,
                          const struct source_line *lines, size_t count)
{
    uint64_t hash = FNV_BASIS;
    for (size_t i = 0; i < count; i++) {
        hash = hash_string(hash, stack_table_string(table, lines[i].function));
        hash = hash_string(hash, stack_table_string(table, lines[i].file));
        hash = (hash ^ lines[i].line) * FNV_PRIME;
    }
    /* Should two names collide, the second takes the next offset. */
    for (uint64_t offset = FIRST_NAMED + hash % (FIRST_NAMED / 2);; offset++) {
        frame_id frame;
        if (named_frames_put(table, module, offset, lines, count, &frame))
            return frame;
    }
}

bool frame_is_only_named(const struct stack_table *table, frame_id frame)
{
    return stack_table_frame(table, frame)->offset / FIRST_NAMED == 1;
}

char *name_of_place(const char *path, uint64_t offset)
{
    return xasprintf("%s%s0x%" PRIx64, path_basename(path), *path ? "+" : "", offset);
}

void frame_name_by_place(struct stack_table *table, frame_id frame)
{
    const char *path = stack_table_string(table, stack_table_module_of(table, frame)->path);
    char *name = name_of_place(path, stack_table_frame(table, frame)->offset);
    struct source_line line = {.function = stack_table_add_string(table, name)};
    stack_table_name_frame(table, frame, &line, 1);
    free(name);
}

bool name_is_place(const char *name)
{
    const char *plus = strrchr(name, '+'), *offset = plus ? plus + 1 : name;
    if (!has_prefix(offset, "0x"))
        return false;
    const char *digits = offset + strlen("0x");
    return *digits && !digits[strspn(digits, "0123456789abcdef")];
}

bool name_is_label(const char *name)
{
    return name[0] == '[' && name[strlen(name) - 1] == ']';
}

bool name_is_function(const char *name)
{
    return !name_is_place(name) && !name_is_label(name);
}
