#include "query/request_index.h"

enum {
    FIRST_BITS = 8,
    NEIGHBOUR_BITS = 3
};

/* Ids often count up, so neighbours share a cache line; all else is scattered. */
static uint32_t *find_slot(const struct request_index *index, struct request_id id)
{
    uint64_t hash = (id.low >> NEIGHBOUR_BITS) ^ (id.high * UINT64_C(0xd6e8feb86659fd93));
    hash = (hash ^ (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    size_t mask = ((size_t)1 << index->bits) - 1;
    size_t at = (hash >> (64 - index->bits)) ^ (id.low & ((1U << NEIGHBOUR_BITS) - 1));
    for (; index->slots[at]; at = (at + 1) & mask) {
        const struct request_id *other = &index->requests->ids.items[index->slots[at] - 1];
        if (other->low == id.low && other->high == id.high)
            break;
    }
    return &index->slots[at];
}

static void grow(struct request_index *index)
{
    free(index->slots);
    index->bits = index->bits ? index->bits + 1 : FIRST_BITS;
    index->slots = xcalloc((size_t)1 << index->bits, sizeof *index->slots);
    for (size_t i = index->first; i < index->requests->ids.count; i++)
        *find_slot(index, index->requests->ids.items[i]) = (uint32_t)i + 1;
}

uint32_t request_index_ensure(struct request_index *index, struct request_id id)
{
    struct requests *requests = index->requests;
    if (!index->slots || (requests->ids.count - index->first) * 2 >= (size_t)1 << index->bits)
        grow(index);
    uint32_t *slot = find_slot(index, id);
    if (!*slot) {
        vector_push(&requests->ids, id);
        vector_push(&requests->all, (struct request){.first_ns = UINT64_MAX, .row = NO_ROW});
        *slot = (uint32_t)requests->ids.count;
    }
    return *slot - 1;
}

void request_index_free(struct request_index *index)
{
    free(index->slots);
    index->slots = NULL;
}
