/* A hash table from a number (a thread id, an address) to a pointer, with removal.
 * All zeroes is an empty map. It does not own what the pointers point to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct idmap_slot {
    uint64_t key;
    void *value; /* NULL in a free slot */
};

struct idmap {
    struct idmap_slot *slots;
    size_t count, capacity;
};

void *idmap_get(const struct idmap *map, uint64_t key);
/* Stores `value`, which must not be NULL. Returns what it replaced, or NULL. */
void *idmap_put(struct idmap *map, uint64_t key, void *value);
/* The value under `key`, after storing `size` new zeroed bytes there if there was none. */
void *idmap_ensure(struct idmap *map, uint64_t key, size_t size);
/* Returns what was removed, or NULL. */
void *idmap_remove(struct idmap *map, uint64_t key);
/* Empties the map, passing each value to `release` unless that is NULL. */
void idmap_free(struct idmap *map, void (*release)(void *value));

/* Declares `slot` as a pointer to each used slot, in no order. Do not change the map meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared */
#define idmap_each(slot, map) \
    for (struct idmap_slot *slot = idmap_next(map, NULL); slot; (slot) = idmap_next(map, slot))
/* NOLINTEND(bugprone-macro-parentheses) */

struct idmap_slot *idmap_next(const struct idmap *map, const struct idmap_slot *after);
