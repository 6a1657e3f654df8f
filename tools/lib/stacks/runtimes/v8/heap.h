/* Objects of V8's heap, read from outside.
 *
 * A value is one word. A small integer (a "Smi") has its lowest bit clear and the number in its
 * upper half. A pointer is an object's address plus 1, or plus 3 if it is weak. An object's first
 * word points to its map, which holds its type. The collector moves and frees objects at any time,
 * so every pointer that is followed has its type checked.
 */
#pragma once

#include "base/idmap.h"
#include "base/text.h"
#include "stacks/runtimes/v8/layout.h"

/* All zeroes, with `runtime` and `layout` set, is a new one. */
struct v8_heap {
    const struct runtime *runtime;
    struct v8_layout layout;
    struct idmap types; /* by the address of a map */
};

enum {
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_START = 16
};

/* A copy of the start of an object. */
struct v8_object {
    uint64_t pointer;
    int type; /* V8_NO_TYPE if it is no object, or has moved */
    bool was_read;
    uint64_t words[10];
};

static inline bool v8_is_pointer(uint64_t value)
{
    return (value & 5) == 1 && value >> 56 == 0;
}

static inline int32_t v8_smi(uint64_t value)
{
    return (int32_t)(value >> 32);
}

static inline uint64_t v8_address(uint64_t pointer)
{
    return pointer & ~UINT64_C(7);
}

static inline uint64_t v8_field(const struct v8_object *object, unsigned offset)
{
    return object->words[offset / 8];
}

static inline uint32_t v8_field32(const struct v8_object *object, unsigned offset)
{
    return (uint32_t)(object->words[offset / 8] >> offset % 8 * 8);
}

/* The type of the objects that have this map; V8_NO_TYPE if it is not a map. */
int v8_type_of_map(struct v8_heap *heap, uint64_t map);
struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer);
/* One item of an array of values, or 0. */
uint64_t v8_array_item(const struct v8_heap *heap, const struct v8_object *array, int64_t index);

struct v8_bytes {
    uint8_t *items; /* the caller frees them */
    size_t count;
};

/* The content of a ByteArray or a BytecodeArray. Empty for anything else, or if it is huge. */
struct v8_bytes v8_bytes_of(struct v8_heap *heap, uint64_t pointer);

/* In UTF-16 code units. 0 if it is no string. */
uint32_t v8_string_length(const struct v8_object *string);
bool v8_string_read(struct v8_heap *heap, uint64_t pointer, uint32_t from, uint32_t count,
                    uint16_t *units);
/* Adds a name, as one line of UTF-8 and cut to a bounded length. Nothing if it is no string.
 * False if no object is there, as when the collector has just moved it. */
bool v8_add_name(struct text *text, struct v8_heap *heap, uint64_t pointer);
void v8_add_units(struct text *text, const uint16_t *units, size_t count);

void v8_heap_free(struct v8_heap *heap);
