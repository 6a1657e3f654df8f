/* Binary search in a vector that is sorted by one of its items' fields. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many items have `field`, a uint64_t, at or below `key`: the index of the first above it. */
#define vector_count_up_to(vector, field, key)                                     \
    search_count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), \
                       offsetof(__typeof__(*(vector)->items), field), (key))

static inline size_t search_count_up_to(const void *items, size_t count, size_t item_size,
                                        size_t field_offset, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + field_offset) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
