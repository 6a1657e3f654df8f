/* Gives each distinct run of bytes a small number: 0, 1, 2, ... in order of first appearance.
 *
 * This is why a profile grows with its distinct stacks and not with time: names, frames and stacks
 * are each kept once, and everything else holds their numbers. A struct used as a key must have
 * no padding. All zeroes is an empty table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct intern_key {
    const void *bytes;
    uint32_t size, hash;
};

struct intern {
    VECTOR(struct intern_key) keys;
    uint32_t *slots; /* an id plus one, under some bits of its hash; 0 when free */
    size_t slot_count;
    VECTOR(char *) blocks; /* hold the keys' bytes */
    size_t block_used, block_size;
};

uint32_t intern_add(struct intern *table, const void *bytes, size_t size);
uint32_t intern_add_string(struct intern *table, const char *string);
bool intern_find(const struct intern *table, const void *bytes, size_t size, uint32_t *id);
/* Makes room for so many more keys at once, which is quicker than growing step by step. */
void intern_reserve(struct intern *table, size_t more);
void intern_free(struct intern *table);

/* The table's copy of a key. It is followed by a NUL, is aligned to 8 bytes, and never moves. */
static inline const void *intern_get(const struct intern *table, uint32_t id)
{
    return table->keys.items[id].bytes;
}

static inline uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->keys.count;
}
