#include "fleet/symbolize/frames.h"

#include <string.h>

#include "base/io/file.h"
#include "base/short_list.h"
#include "profile/formats/named_frames.h"

enum {
    BUILDS_LISTED_MAX = 4
};

/* It comes from an upload, and ends up in a path or a URL. */
static bool is_build_id(const char *id)
{
    size_t digits = strspn(id, "0123456789abcdef");
    return !id[digits] && digits >= 8 && digits % 2 == 0 && digits < BUILD_ID_HEX_SIZE;
}

struct unnamed_frames unnamed_frames_find(struct stack_table *table)
{
    struct unnamed_frames found = {.table = table};
    struct intern ids = {0};
    for (frame_id frame = 0; frame < intern_count(&table->frames); frame++) {
        const struct module *module = stack_table_module_of(table, frame);
        const char *id = stack_table_string(table, module->build_id);
        size_t count;
        const struct source_line *lines = stack_table_lines(table, frame, &count);
        if (module->kind != MODULE_FILE || !is_build_id(id) || (count && lines->line))
            continue;
        uint32_t index = intern_add(&ids, &module->build_id, sizeof module->build_id);
        struct build_frames *build = vector_at(&found.builds, index);
        build->id = id;
        build->path = stack_table_string(table, module->path);
        vector_push(&build->frames, frame);
    }
    intern_free(&ids);
    return found;
}

static bool lacks_names(const struct stack_table *table, const struct build_frames *build)
{
    vector_each (frame, &build->frames) {
        size_t count;
        const char *name =
            stack_table_string(table, stack_table_lines(table, *frame, &count)->function);
        if (!name_is_function(name))
            return true;
    }
    return false;
}

/* NULL if there are none. */
static char *list_builds(const struct unnamed_frames *frames, bool pending)
{
    struct short_list list = {.shown_max = BUILDS_LISTED_MAX};
    vector_each (build, &frames->builds)
        if (build->pending == pending && lacks_names(frames->table, build))
            short_list_add(&list, "%.80s (build %s)", path_basename(build->path), build->id);
    return short_list_end(&list);
}

void unnamed_frames_finish(struct unnamed_frames *frames, struct notes *notes)
{
    for (frame_id frame = 0; frame < intern_count(&frames->table->frames); frame++) {
        size_t count;
        if (!stack_table_lines(frames->table, frame, &count))
            frame_name_by_place(frames->table, frame);
    }
    char *missing = list_builds(frames, false), *loading = list_builds(frames, true);
    if (missing)
        notes_add(
            notes,
            "Not seen: some function names in %s. Put the symbols in a directory that the server "
            "has with --symbols, or give it --debuginfod; old samples then gain their names.",
            missing);
    if (loading)
        notes_add(notes, "The symbols of %s are still being fetched. Ask again.", loading);
    free(missing);
    free(loading);
    vector_each (build, &frames->builds)
        vector_free(&build->frames);
    vector_free(&frames->builds);
}
