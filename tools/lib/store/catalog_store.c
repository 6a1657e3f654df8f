#include "store/catalog.h"

const char *module_kind_name(enum module_kind kind)
{
    static const char *const names[] = {[MODULE_LABEL] = "label",
                                        [MODULE_FILE] = "file",
                                        [MODULE_KERNEL] = "kernel",
                                        [MODULE_JIT] = "jit"};
    return names[kind];
}

/* All of them each time: there are few, and they learn their extent late. */
static void store_modules(struct db *db, const struct stack_table *table)
{
    for (size_t id = 1; id < table->modules.count; id++) {
        const struct module *module = &table->modules.items[id];
        db_run(db, "set_module", DB_INT(id), DB_TEXT(module_kind_name(module->kind)),
               DB_TEXT(stack_table_string(table, module->path)),
               DB_TEXT(stack_table_string(table, module->build_id)), DB_INT(module->start),
               DB_INT(module->limit), DB_INT(module->file_offset));
    }
}

static void store_labels(struct db *db, const struct stack_table *table, label_set_id set)
{
    size_t count;
    const struct label *labels = labels_of(table, set, &count);
    if (count > CATALOG_LABELS_MAX)
        db_fail(db, "a sample has more than %d labels", CATALOG_LABELS_MAX);
    for (size_t i = 0; i < count; i++)
        db_run(db, "add_label", DB_INT(set), DB_INT(labels[i].key), DB_INT(labels[i].value));
}

/* The table's frames count from 0, and the file's from 1. */
static void store_lines(struct db *db, const struct stack_table *table, frame_id frame,
                        struct line_range *stored)
{
    struct line_range range = table->frame_lines.items[frame];
    if (range.first == stored->first && range.count == stored->count)
        return;
    if (range.count > CATALOG_INLINED_MAX)
        db_fail(db, "a frame has more than %d inlined functions", CATALOG_INLINED_MAX);
    if (stored->count)
        db_run(db, "drop_lines", DB_INT(frame + 1));
    for (uint32_t depth = 0; depth < range.count; depth++) {
        const struct source_line *line = &table->lines.items[range.first + depth];
        db_run(db, "add_line", DB_INT(frame + 1), DB_INT(depth), DB_INT(line->function),
               DB_INT(line->file), DB_INT_IF(line->line, line->line));
    }
    *stored = range;
}

void catalog_store(struct db *db, const struct stack_table *table, struct catalog_stored *stored)
{
    while (stored->names + 1 < intern_count(&table->strings)) {
        string_id id = ++stored->names;
        db_run(db, "add_name", DB_INT(id), DB_TEXT(stack_table_string(table, id)));
    }
    while (stored->label_sets + 1 < intern_count(&table->label_sets))
        store_labels(db, table, ++stored->label_sets);
    store_modules(db, table);
    while (stored->frames < intern_count(&table->frames)) {
        const struct frame *frame = stack_table_frame(table, stored->frames++);
        db_run(db, "add_frame", DB_INT(stored->frames), DB_INT(frame->module),
               DB_INT(frame->offset));
    }
    for (frame_id frame = 0; frame < table->frame_lines.count; frame++)
        store_lines(db, table, frame, vector_at(&stored->lines, frame));
    while (stored->stacks + 1 < intern_count(&table->stacks)) {
        stack_id id = ++stored->stacks;
        db_run(db, "add_stack", DB_INT(id), DB_INT(stack_table_caller(table, id)),
               DB_INT(stack_table_leaf(table, id) + 1));
    }
}
