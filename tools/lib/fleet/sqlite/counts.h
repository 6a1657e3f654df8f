/* A bucket's counts as bytes: little more than one for each stack.
 *
 * All numbers are varints. First come the number of stacks and the period, which is the usual
 * weight of a sample. Then, for each stack in the order of their ids:
 *
 *     gap * 8 + uneven * 4 + few    gap: from the id before; few: samples - 1, or else 3
 *     samples                       only if few is 3
 *     weight - samples * period     only if uneven; the sign is its lowest bit */
#pragma once

#include "base/text.h"
#include "fleet/store.h"

struct stack_counts {
    VECTOR(struct stack_count) counts;
};

/* Sorts the counts, and replaces the content of `bytes`. */
void sqlite_counts_pack(struct stack_counts *list, struct text *bytes);
/* Replaces the content of `list`. False if the bytes are damaged. */
bool sqlite_counts_unpack(const uint8_t *bytes, size_t size, struct stack_counts *list);

/* Seven bits to a byte, the lowest first. The top bit says that more follow. */
void sqlite_varint_add(struct text *bytes, uint64_t value);

static inline bool sqlite_varint_take(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
