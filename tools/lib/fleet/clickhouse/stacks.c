/* Loads stacks by their hashes. A shard has those of its own uploads, so each is asked in turn for
 * the ones that are still missing. */
#include "fleet/clickhouse/store.h"

struct loader {
    const struct fleet_read *read;
    struct idmap frames;         /* by hash: a frame_id */
    struct idmap stacks;         /* by hash: a loaded_stack */
    struct intern module_keys;   /* a module, and which copy of it */
    VECTOR(uint32_t) module_ids; /* by the number of its key */
    VECTOR(uint64_t) wanted;
    VECTOR(struct source_line) lines;
    struct text string;
};

static string_id take_string(struct loader *loader, struct rows *rows)
{
    return stack_table_add_string(loader->read->table, rows_string(rows, &loader->string));
}

static void take_lines(struct loader *loader, struct rows *rows)
{
    loader->lines.count = 0;
    for (size_t count = rows_length(rows); count--;)
        vector_push(&loader->lines, (struct source_line){.function = take_string(loader, rows)});
    rows->broken |= rows_length(rows) != loader->lines.count;
    vector_each (line, &loader->lines)
        line->file = take_string(loader, rows);
    struct number_array numbers = rows_array(rows);
    for (size_t i = 0; i < loader->lines.count; i++)
        loader->lines.items[i].line = (uint32_t)number_array_at(numbers, i);
}

/* Senders may name one address differently. Each name gets its own copy of the module. */
static frame_id add_frame(struct loader *loader, const struct module *module, uint64_t offset)
{
    struct stack_table *table = loader->read->table;
    for (uint32_t copy = 0;; copy++) {
        uint32_t key[] = {module->kind, module->path, module->build_id, copy};
        uint32_t number = intern_add(&loader->module_keys, key, sizeof key);
        if (number == loader->module_ids.count)
            vector_push(&loader->module_ids, stack_table_add_module(table, module));
        uint32_t known = intern_count(&table->frames);
        if (stack_table_add_frame(table, loader->module_ids.items[number], offset) == known)
            return known;
    }
}

static void take_frame(struct loader *loader, struct rows *rows)
{
    struct stack_table *table = loader->read->table;
    rows_number(rows); /* its period */
    uint64_t hash = rows_number(rows);
    struct module module = {.kind = rows_byte(rows)};
    module.path = take_string(loader, rows);
    module.build_id = take_string(loader, rows);
    module.start = rows_number(rows);
    module.limit = rows_number(rows);
    module.file_offset = rows_number(rows);
    uint64_t offset = rows_number(rows);
    take_lines(loader, rows);
    rows->broken |= module.kind > MODULE_JIT;
    if (rows->broken)
        return;

    const struct source_line *lines = loader->lines.items;
    frame_id *frame = idmap_ensure(&loader->frames, hash, sizeof *frame);
    bool is_label = module.kind == MODULE_LABEL;
    if (is_label && loader->lines.count == 1 && !lines->file && !lines->line) {
        *frame = stack_table_add_label(table, stack_table_string(table, lines->function));
        return;
    }
    *frame = add_frame(loader, &module, is_label ? hash : offset);
    if (loader->lines.count)
        stack_table_name_frame(table, *frame, lines, loader->lines.count);
}

static struct rows *ask(const struct loader *loader, struct ch_link *link, const char *statement,
                        const uint64_t *hashes, size_t count)
{
    return ch_run(link, statement, ch_number(link, loader->read->from_ns / CH_PERIOD_NS),
                  ch_number(link, loader->read->to_ns / CH_PERIOD_NS),
                  ch_list(link, hashes, count));
}

static void load_frames(struct loader *loader, struct ch_link *link, struct rows stacks)
{
    struct idmap asked = {0};
    VECTOR(uint64_t) hashes = {0};
    while (rows_remain(&stacks)) {
        rows_number(&stacks);
        rows_string(&stacks, &loader->string);
        struct number_array frames = rows_array(&stacks);
        for (size_t i = 0; i < frames.count; i++) {
            uint64_t hash = number_array_at(frames, i);
            if (!idmap_get(&loader->frames, hash) && !idmap_put(&asked, hash, loader))
                vector_push(&hashes, hash);
        }
    }
    for (size_t done = 0; done < hashes.count; done += CH_LIST_MAX) {
        struct rows *rows = ask(loader, link, "frames", hashes.items + done, hashes.count - done);
        while (rows_remain(rows))
            take_frame(loader, rows);
    }
    idmap_free(&asked, NULL);
    vector_free(&hashes);
}

static void take_stack(struct loader *loader, struct rows *rows)
{
    uint64_t hash = rows_number(rows);
    struct loaded_stack loaded = {.thread = take_string(loader, rows)};
    struct number_array frames = rows_array(rows);
    for (size_t i = frames.count; i--;) {
        const frame_id *frame = idmap_get(&loader->frames, number_array_at(frames, i));
        if (!frame)
            return;
        loaded.stack = stack_table_push(loader->read->table, loaded.stack, *frame);
    }
    if (!rows->broken)
        *(struct loaded_stack *)idmap_ensure(&loader->stacks, hash, sizeof loaded) = loaded;
}

static void load_wanted(struct loader *loader, struct ch_link *link)
{
    for (size_t done = 0; done < loader->wanted.count; done += CH_LIST_MAX) {
        ask(loader, link, "stacks", loader->wanted.items + done, loader->wanted.count - done);
        struct text response = link->response.body;
        link->response.body = (struct text){0};
        load_frames(loader, link, rows_of(&response));
        for (struct rows rows = rows_of(&response); rows_remain(&rows);)
            take_stack(loader, &rows);
        text_free(&response);
    }
}

static struct loaded_stack stand_in(const struct fleet_read *read)
{
    notes_add(read->notes, "Some stacks could not be read from any shard, and show as [missing].");
    frame_id frame = stack_table_add_label(read->table, "[missing]");
    return (struct loaded_stack){.stack = stack_table_push(read->table, EMPTY_STACK, frame)};
}

int ch_load_stacks(struct fleet_store *base, const struct fleet_read *read, const uint64_t *keys,
                   size_t count, struct loaded_stack *loaded, struct error *error)
{
    struct ch_store *store = (struct ch_store *)base;
    struct loader loader = {.read = read};
    size_t failures = 0;
    for (size_t shard = 0; shard < store->count; shard++) {
        loader.wanted.count = 0;
        for (size_t i = 0; i < count; i++)
            if (!idmap_get(&loader.stacks, keys[i]))
                vector_push(&loader.wanted, keys[i]);
        if (!loader.wanted.count)
            break;
        struct ch_link link;
        ch_connect(store, &store->shards[shard], &link, ch_patience_ns(store, read));
        load_wanted(&loader, &link);
        failures += ch_link_close(&link, error) != 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct loaded_stack *found = idmap_get(&loader.stacks, keys[i]);
        loaded[i] = found ? *found : stand_in(read);
    }
    idmap_free(&loader.frames, free);
    idmap_free(&loader.stacks, free);
    intern_free(&loader.module_keys);
    vector_free(&loader.module_ids);
    vector_free(&loader.wanted);
    vector_free(&loader.lines);
    text_free(&loader.string);
    return failures < store->count ? 0 : -1;
}
