#include "base/intern.h"

#include <string.h>

enum {
    BLOCK_SIZE = 32 * 1024
};

static uint32_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= 8)
            memcpy(&word, bytes + at, 8);
        else if (size >= 8) /* overlapping the last word is quicker than a copy of varying size */
            memcpy(&word, bytes + size - 8, 8);
        else
            memcpy(&word, bytes, size);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

/* An id needs only as many bits as choose a slot. The rest of a slot holds the rest of the hash, so
 * that passing over other keys, and growing, seldom cost a cache miss on them. */
static uint32_t slot_for(const struct intern *table, uint32_t id)
{
    return (table->keys.items[id].hash & ~(uint32_t)(table->slot_count - 1)) | (id + 1);
}

static uint32_t id_in(const struct intern *table, uint32_t slot)
{
    return (slot & (uint32_t)(table->slot_count - 1)) - 1;
}

/* The slot that holds this key, or else the free one where it belongs. */
static uint32_t *find_slot(const struct intern *table, const struct intern_key *key)
{
    size_t mask = table->slot_count - 1, at = key->hash & mask;
    for (; table->slots[at]; at = (at + 1) & mask) {
        if ((table->slots[at] ^ key->hash) & ~mask)
            continue;
        const struct intern_key *other = &table->keys.items[id_in(table, table->slots[at])];
        if (other->hash == key->hash && other->size == key->size &&
            memcmp(other->bytes, key->bytes, key->size) == 0)
            break;
    }
    return &table->slots[at];
}

void intern_reserve(struct intern *table, size_t more)
{
    size_t wanted = (table->keys.count + more) * 2;
    if (wanted <= table->slot_count)
        return;
    vector_reserve(&table->keys, table->keys.count + more);
    free(table->slots);
    while (table->slot_count < wanted)
        table->slot_count = table->slot_count ? table->slot_count * 2 : 64;
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    for (uint32_t id = 0; id < table->keys.count; id++)
        *find_slot(table, &table->keys.items[id]) = slot_for(table, id);
}

static const void *keep(struct intern *table, const void *bytes, size_t size)
{
    size_t padded = (size + 8) & ~(size_t)7;
    if (table->block_used + padded > table->block_size) {
        table->block_size = padded > BLOCK_SIZE ? padded : BLOCK_SIZE;
        table->block_used = 0;
        vector_push(&table->blocks, xmalloc(table->block_size));
    }
    char *copy = table->blocks.items[table->blocks.count - 1] + table->block_used;
    table->block_used += padded;
    memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
    if (table->keys.count * 2 >= table->slot_count)
        intern_reserve(table, 1);
    struct intern_key key = {bytes, (uint32_t)size, hash_bytes(bytes, size)};
    uint32_t *slot = find_slot(table, &key);
    if (!*slot) {
        key.bytes = keep(table, bytes, size);
        vector_push(&table->keys, key);
        *slot = slot_for(table, intern_count(table) - 1);
    }
    return id_in(table, *slot);
}

uint32_t intern_add_string(struct intern *table, const char *string)
{
    return intern_add(table, string, strlen(string));
}

bool intern_find(const struct intern *table, const void *bytes, size_t size, uint32_t *id)
{
    struct intern_key key = {bytes, (uint32_t)size, hash_bytes(bytes, size)};
    uint32_t slot = table->slot_count ? *find_slot(table, &key) : 0;
    if (slot)
        *id = id_in(table, slot);
    return slot != 0;
}

void intern_free(struct intern *table)
{
    vector_each (block, &table->blocks)
        free(*block);
    vector_free(&table->blocks);
    vector_free(&table->keys);
    free(table->slots);
    *table = (struct intern){0};
}
