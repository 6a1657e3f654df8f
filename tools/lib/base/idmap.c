#include "base/idmap.h"

#include "base/memory.h"

static size_t home_of(const struct idmap *map, uint64_t key)
{
    uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed >> 32) & (map->capacity - 1);
}

/* The slot that holds `key`, or else the free one where it belongs. */
static struct idmap_slot *find(const struct idmap *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct idmap *map)
{
    struct idmap old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    idmap_each (slot, &old)
        *find(map, slot->key) = *slot;
    free(old.slots);
}

void *idmap_get(const struct idmap *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NULL;
}

void *idmap_put(struct idmap *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct idmap_slot *slot = find(map, key);
    void *replaced = slot->value;
    map->count += !replaced;
    *slot = (struct idmap_slot){key, value};
    return replaced;
}

void *idmap_ensure(struct idmap *map, uint64_t key, size_t size)
{
    void *value = idmap_get(map, key);
    if (!value) {
        value = xcalloc(1, size);
        idmap_put(map, key, value);
    }
    return value;
}

void *idmap_remove(struct idmap *map, uint64_t key)
{
    void *removed = idmap_get(map, key);
    if (!removed)
        return NULL;
    /* A search stops at a free slot, so entries that had probed past this one move back. */
    size_t mask = map->capacity - 1, hole = find(map, key) - map->slots;
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return removed;
}

void idmap_free(struct idmap *map, void (*release)(void *value))
{
    for (size_t at = 0; release && at < map->capacity; at++)
        if (map->slots[at].value)
            release(map->slots[at].value);
    free(map->slots);
    *map = (struct idmap){0};
}

struct idmap_slot *idmap_next(const struct idmap *map, const struct idmap_slot *after)
{
    for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].value)
            return &map->slots[at];
    return NULL;
}
