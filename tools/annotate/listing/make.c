#include "annotate/listing/make.h"

#include "annotate/listing/code.h"
#include "annotate/listing/search.h"

static int compare_leaves(const void *first, const void *second)
{
    const struct listing_leaf *a = first, *b = second;
    return COMPARE(a->offset, b->offset);
}

static void gather_leaves(struct listing_search *search, const struct profile *profile)
{
    struct stack_table *table = profile->table;
    VECTOR(struct amount) by_frame = {0};
    vector_each (row, &profile->rows) {
        if (row->stack == EMPTY_STACK)
            continue;
        frame_id leaf = stack_table_leaf(table, row->stack);
        amount_add(vector_at(&by_frame, leaf), row->amount);
    }
    for (frame_id frame = 0; frame < by_frame.count; frame++) {
        struct amount amount = by_frame.items[frame];
        if (!amount.samples && !amount.weight)
            continue;
        struct listing_file *file =
            listing_search_file(search, stack_table_module_of(table, frame));
        vector_push(&file->leaves,
                    (struct listing_leaf){stack_table_frame(table, frame)->offset, frame, amount});
    }
    vector_free(&by_frame);
    vector_each (module, &table->modules)
        listing_search_file(search, module);
    vector_each (file, &search->files)
        vector_sort(&file->leaves, compare_leaves);
}

/* Without this, an interpreter's hottest function would seem to have had no samples. */
static void note_runtime_frames(const struct listing_search *search, const struct profile *profile)
{
    uint64_t weight = 0;
    vector_each (file, &search->files)
        vector_each (leaf, &file->leaves)
            weight += file->module.kind == MODULE_JIT ? leaf->amount.weight : 0;
    if (weight)
        notes_add(search->notes,
                  "Not seen: the instructions of %.1f%% of the profile, which is in interpreted or "
                  "generated code. To annotate the interpreter itself, record with --native.",
                  100 * (double)weight / (double)profile->total.weight);
}

static int read_chosen(struct listings *listings, struct listing_search *search, size_t limit,
                       struct error *error)
{
    for (size_t i = 0; i < search->found.count && i < limit; i++) {
        const struct found_function *found = &search->found.items[i];
        struct listing *listing = vector_at(&listings->all, i);
        if (listing_code_read(listing, found->file, found->entry, search->notes, error) < 0)
            return -1;
        listing_file_add_notes(found->file, search->notes);
    }
    return 0;
}

static int choose(struct listing_search *search, size_t limit, struct error *error)
{
    const struct listing_options *options = search->options;
    search->directories = symbol_directories_new(options->binaries, options->binary_count, error);
    if (!search->directories)
        return -1;
    symbol_directories_search(search->directories);
    return options->function ? listing_search_named(search, limit, error)
                             : listing_search_hottest(search, limit, error);
}

int listings_make(struct listings *listings, const struct profile *profile,
                  const struct listing_options *options, struct notes *notes, struct error *error)
{
    struct listing_search search = {profile->table, options, .notes = notes};
    size_t limit = options->limit ?: 1;
    *listings = (struct listings){0};
    gather_leaves(&search, profile);
    note_runtime_frames(&search, profile);
    int result =
        choose(&search, limit, error) < 0 ? -1 : read_chosen(listings, &search, limit, error);
    if (result < 0)
        listings_free(listings);
    listing_search_free(&search);
    return result;
}
