/* Turns a pprof file's mappings into modules, and its locations into named frames. */
#include <string.h>

#include "base/io/file.h"
#include "base/text.h"
#include "profile/formats/named_frames.h"
#include "profile/formats/pprof_file.h"
#include "profile/formats/pprof_message.h"

struct mapped {
    const Pprof__Mapping *mapping;
    uint32_t module;
};

struct locator {
    struct pprof_file *file;
    struct stack_table *table;
    struct idmap functions, mappings; /* by the file's ids */
    uint32_t nameless_module;
    VECTOR(struct source_line) lines;
    size_t unnamed;
};

static void add_mapping(struct locator *locator, const Pprof__Mapping *mapping)
{
    struct pprof_file *file = locator->file;
    const char *path = pprof_string(file, mapping->file);
    struct module module = {.kind = has_prefix(path, "[kernel")  ? MODULE_KERNEL
                                    : strcmp(path, "[jit]") == 0 ? MODULE_JIT
                                                                 : MODULE_FILE,
                            .path = pprof_string_id(file, mapping->file),
                            .build_id = pprof_string_id(file, mapping->build_id)};
    if (module.kind == MODULE_FILE) {
        module.start = mapping->start % MAPPING_SPACING;
        module.limit = module.start + (mapping->limit - mapping->start) % MAPPING_SPACING;
        module.file_offset = mapping->file_offset;
    }
    struct mapped *mapped = idmap_ensure(&locator->mappings, mapping->id, sizeof *mapped);
    mapped->mapping = mapping;
    mapped->module =
        *path ? stack_table_add_module(locator->table, &module) : locator->nameless_module;
}

/* Most writers number things from 1, in order. Only those that are out of place need a map. */
#define IS_IN_PLACE(items, count, wanted) \
    ((wanted)-1 < (count) && (items)[(wanted)-1]->id == (wanted))

const frame_id *pprof_frame(const struct pprof_file *file, uint64_t location_id)
{
    return IS_IN_PLACE(file->root->locations, file->root->n_locations, location_id)
               ? &file->frame_ids[location_id - 1]
               : idmap_get(&file->frames, location_id);
}

static const Pprof__Function *find_function(const struct locator *locator, uint64_t id)
{
    const Pprof__Profile *root = locator->file->root;
    return IS_IN_PLACE(root->functions, root->n_functions, id) ? root->functions[id - 1]
                                                               : idmap_get(&locator->functions, id);
}

static void read_lines(struct locator *locator, const Pprof__Location *location)
{
    struct pprof_file *file = locator->file;
    locator->lines.count = 0;
    for (size_t i = location->n_lines; i--;) {
        const Pprof__Line *line = location->lines[i];
        const Pprof__Function *function = find_function(locator, line->function_id);
        if (!function && line->function_id)
            file->damage = "a location names a function that is not there";
        if (!function)
            continue;
        struct source_line source = {
            pprof_string_id(file, function->name) ?: pprof_string_id(file, function->system_name),
            pprof_string_id(file, function->file),
            line->line > 0 && line->line <= UINT32_MAX ? (uint32_t)line->line : 0};
        if (source.function)
            vector_push(&locator->lines, source);
    }
}

static void name_by_address(struct locator *locator, string_id path, uint64_t offset)
{
    char *name = name_of_place(stack_table_string(locator->table, path), offset);
    vector_push(&locator->lines,
                (struct source_line){.function = stack_table_add_string(locator->table, name)});
    free(name);
    locator->unnamed++;
}

static frame_id frame_of(struct locator *locator, const Pprof__Location *location)
{
    struct stack_table *table = locator->table;
    const struct mapped *mapped =
        location->mapping_id ? idmap_get(&locator->mappings, location->mapping_id) : NULL;
    uint32_t id = mapped ? mapped->module : locator->nameless_module;
    struct module module = table->modules.items[id];
    bool placed = mapped && module.path && location->address &&
                  location->address >= mapped->mapping->start &&
                  location->address < mapped->mapping->limit;
    uint64_t offset = location->address;
    if (placed && module.kind == MODULE_FILE)
        offset += module.file_offset - mapped->mapping->start;

    read_lines(locator, location);
    if (!locator->lines.count && placed && locator->file->all)
        return stack_table_add_frame(table, id, offset);
    if (!locator->lines.count)
        name_by_address(locator, placed ? module.path : 0, offset);
    const struct source_line *lines = locator->lines.items;
    size_t count = locator->lines.count;
    if (placed) {
        uint32_t known = intern_count(&table->frames);
        frame_id frame = stack_table_add_frame(table, id, offset);
        if (frame == known)
            stack_table_name_frame(table, frame, lines, count);
        /* Go gives one address several locations when it splits inlined calls. */
        if (frame_has_lines(table, frame, lines, count))
            return frame;
    }
    const char *name = stack_table_string(table, lines[0].function);
    if (count == 1 && !module.path && name_is_label(name))
        return stack_table_add_label(table, name);
    return named_frames_add(table, id, lines, count);
}

void pprof_read_locations(struct pprof_file *file, struct notes *notes)
{
    const Pprof__Profile *root = file->root;
    struct locator locator = {.file = file, .table = file->profile->table};
    locator.nameless_module = named_frames_module(locator.table, MODULE_FILE);
    for (size_t i = 0; i < root->n_functions; i++) {
        uint64_t id = root->functions[i]->id;
        if (id != i + 1 && find_function(&locator, id))
            file->damage = "two functions have the same id";
        if (id != i + 1)
            idmap_put(&locator.functions, id, root->functions[i]);
    }
    for (size_t i = 0; i < root->n_mappings; i++)
        add_mapping(&locator, root->mappings[i]);
    vector_reserve(&file->strings, root->n_strings);
    intern_reserve(&locator.table->strings, root->n_functions);
    intern_reserve(&locator.table->frames, root->n_locations);
    intern_reserve(&locator.table->stacks, root->n_locations);
    file->frame_ids = xcalloc(root->n_locations, sizeof *file->frame_ids);
    for (size_t i = 0; i < root->n_locations; i++) {
        uint64_t id = root->locations[i]->id;
        if (id != i + 1 && pprof_frame(file, id))
            file->damage = "two locations have the same id";
        if (id != i + 1)
            idmap_put(&file->frames, id, &file->frame_ids[i]);
        file->frame_ids[i] = frame_of(&locator, root->locations[i]);
    }
    if (locator.unnamed)
        notes_add(notes,
                  "The pprof file has no names for %s of its %s addresses. `go tool pprof -proto "
                  "PROGRAM FILE` adds them.",
                  with_commas(locator.unnamed).text, with_commas(root->n_locations).text);
    idmap_free(&locator.functions, NULL);
    idmap_free(&locator.mappings, free);
    vector_free(&locator.lines);
}
