#include "annotate/autofdo/blocks.h"

#include <math.h>

enum {
    COUNTS_PER_SAMPLE = 100, /* so that one sample in a long block is not rounded to none */
    OFFSET_BITS = 36,
};

static uint64_t place_in(const struct listing *listing, uint64_t offset)
{
    return (uint64_t)stack_table_add_string(listing->table, listing->module) << OFFSET_BITS ^
           offset;
}

static uint64_t place_of(const struct stack_table *table, stack_id stack)
{
    frame_id frame = stack_table_leaf(table, stack);
    return (uint64_t)stack_table_module_of(table, frame)->path << OFFSET_BITS ^
           stack_table_frame(table, frame)->offset;
}

const struct instruction *afdo_block_end(const struct listing *listing,
                                         const struct instruction *first)
{
    const struct instruction *end = first + 1;
    while (end < listing->instructions.items + listing->instructions.count && !end->begins_block)
        end++;
    return end;
}

/* Maps each place in the function's first block to that block's length. */
static void add_entry_block(struct idmap *lengths, const struct listing *listing)
{
    vector_each (first, &listing->instructions) {
        if (first->address != listing->entry)
            continue;
        const struct instruction *end = afdo_block_end(listing, first);
        for (const struct instruction *each = first; each < end; each++) {
            double *length = idmap_ensure(lengths, place_in(listing, each->offset), sizeof *length);
            *length = (double)(end - first);
        }
    }
}

void afdo_blocks_init(struct afdo_blocks *blocks, const struct listings *listings,
                      const struct profile *profile)
{
    *blocks = (struct afdo_blocks){.counts_per_weight = COUNTS_PER_SAMPLE *
                                                        (double)(profile->total.samples ?: 1) /
                                                        (double)(profile->total.weight ?: 1)};
    struct idmap lengths = {0};
    vector_each (listing, &listings->all)
        add_entry_block(&lengths, listing);
    const struct stack_table *table = profile->table;
    vector_each (row, &profile->rows) {
        stack_id caller = row->stack ? stack_table_caller(table, row->stack) : EMPTY_STACK;
        const double *length = caller ? idmap_get(&lengths, place_of(table, row->stack)) : NULL;
        if (!length)
            continue;
        double *weight = idmap_ensure(&blocks->calls, place_of(table, caller), sizeof *weight);
        *weight += (double)row->amount.weight / *length;
    }
    idmap_free(&lengths, free);
}

void afdo_blocks_free(struct afdo_blocks *blocks)
{
    idmap_free(&blocks->calls, free);
}

uint64_t afdo_block_count(const struct afdo_blocks *blocks, const struct listing *listing,
                          const struct instruction *first)
{
    const struct instruction *end = afdo_block_end(listing, first);
    double own = 0, by_calls = 0;
    for (const struct instruction *each = first; each < end; each++) {
        own += (double)each->amount.weight / (double)(end - first);
        if (each->flow != FLOW_CALL)
            continue;
        const double *called =
            idmap_get(&blocks->calls, place_in(listing, each->offset + each->size - 1));
        by_calls = fmax(by_calls, called ? *called : 0);
    }
    return (uint64_t)ceil(fmax(own, by_calls) * blocks->counts_per_weight);
}
