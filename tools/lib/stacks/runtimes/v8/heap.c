#include "stacks/runtimes/v8/heap.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAP_TYPE = 12,
    MAPS_MAX = 4096,
    BYTES_MAX = 1 << 20,
    NAME_UNITS_MAX = 512,
    PIECES_MAX = 256, /* of one string */
};

/* A string's type is a set of bits. */
enum {
    STRING_TYPES_END = 128,
    STRING_FORM = 7,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16, /* external, and only a C++ method knows where its characters are */
};

enum string_form {
    SEQUENTIAL = 0, /* the characters follow the header */
    CONS = 1,       /* two strings, one after the other */
    EXTERNAL = 2,   /* the characters are outside the heap */
    SLICED = 3,     /* a part of another string */
    THIN = 5,       /* another string */
};

enum {
    STRING_LENGTH = 12,
    STRING_FIRST = 16,
    STRING_SECOND = 24
};

/* Reads the type in a map, and the map's own map. */
static int read_map(const struct v8_heap *heap, uint64_t map, uint64_t *own_map)
{
    struct v8_object copy = {0};
    if (!v8_is_pointer(map) || !runtime_read(heap->runtime, v8_address(map), copy.words, 16))
        return V8_NO_TYPE;
    *own_map = copy.words[0];
    return (uint16_t)v8_field32(&copy, MAP_TYPE);
}

int v8_type_of_map(struct v8_heap *heap, uint64_t map)
{
    const int *known = idmap_get(&heap->types, map);
    if (known)
        return *known;
    uint64_t meta_map = 0;
    int type = read_map(heap, map, &meta_map);
    if (read_map(heap, meta_map, &meta_map) != heap->layout.type.map)
        return V8_NO_TYPE;
    /* The maps of V8's own objects never move. Those of a program's objects can, but only another
     * such map is likely to take their place. */
    if (heap->types.count == MAPS_MAX)
        idmap_free(&heap->types, free);
    *(int *)idmap_ensure(&heap->types, map, sizeof type) = type;
    return type;
}

struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer)
{
    struct v8_object object = {.pointer = v8_address(pointer) + 1, .type = V8_NO_TYPE};
    /* A small object may end where the readable memory does. */
    object.was_read =
        v8_is_pointer(pointer) && heap->runtime->read(heap->runtime, v8_address(pointer),
                                                      object.words, sizeof object.words) >= 16;
    if (object.was_read)
        object.type = v8_type_of_map(heap, object.words[0]);
    return object;
}

uint64_t v8_array_item(const struct v8_heap *heap, const struct v8_object *array, int64_t index)
{
    if (array->type == V8_NO_TYPE || index < 0 || index >= v8_smi(v8_field(array, V8_ARRAY_LENGTH)))
        return 0;
    return runtime_read_word(heap->runtime,
                             v8_address(array->pointer) + V8_ARRAY_START + 8 * (uint64_t)index);
}

struct v8_bytes v8_bytes_of(struct v8_heap *heap, uint64_t pointer)
{
    const struct v8_types *types = &heap->layout.type;
    struct v8_object array = v8_object_at(heap, pointer);
    bool is_bytecode = array.type == types->bytecode;
    int32_t count = v8_smi(v8_field(&array, V8_ARRAY_LENGTH));
    if (array.type == V8_NO_TYPE || count <= 0 || count > BYTES_MAX ||
        (!is_bytecode && array.type != types->byte_array &&
         array.type != types->trusted_byte_array))
        return (struct v8_bytes){0};
    uint64_t start = is_bytecode ? heap->layout.at.bytecode_start : V8_ARRAY_START;
    struct v8_bytes bytes = {xmalloc((size_t)count), (size_t)count};
    if (!runtime_read(heap->runtime, v8_address(pointer) + start, bytes.items, bytes.count))
        bytes.count = 0;
    return bytes;
}

uint32_t v8_string_length(const struct v8_object *string)
{
    bool is_string = string->type != V8_NO_TYPE && string->type < STRING_TYPES_END;
    return is_string ? v8_field32(string, STRING_LENGTH) : 0;
}

static bool read_characters(const struct v8_heap *heap, const struct v8_object *string,
                            uint64_t address, uint64_t from, uint32_t count, uint16_t *units)
{
    if (!(string->type & STRING_IS_ONE_BYTE))
        return runtime_read(heap->runtime, address + 2 * from, units, 2 * (size_t)count);
    uint8_t bytes[16384];
    for (uint32_t done = 0, size; done < count; done += size) {
        size = MIN(count - done, sizeof bytes);
        if (!runtime_read(heap->runtime, address + from + done, bytes, size))
            return false;
        for (uint32_t i = 0; i < size; i++)
            units[(size_t)done + i] = bytes[i];
    }
    return true;
}

/* Reads as many of the `count` units at `from` as lie in one piece of the string. */
static uint32_t read_piece(struct v8_heap *heap, uint64_t pointer, uint64_t from, uint32_t count,
                           uint16_t *units, int *budget)
{
    while (--*budget > 0) {
        struct v8_object string = v8_object_at(heap, pointer);
        uint64_t first = v8_field(&string, STRING_FIRST), second = v8_field(&string, STRING_SECOND);
        if (from >= v8_string_length(&string))
            return 0;
        count = (uint32_t)MIN(count, v8_string_length(&string) - from);
        switch (string.type & STRING_FORM) {
        case SEQUENTIAL:
            second = v8_address(pointer) + STRING_FIRST;
            return read_characters(heap, &string, second, from, count, units) ? count : 0;
        case EXTERNAL:
            if (string.type & STRING_IS_UNCACHED)
                return 0;
            return read_characters(heap, &string, second, from, count, units) ? count : 0;
        case CONS: {
            struct v8_object left = v8_object_at(heap, first);
            if (left.type == V8_NO_TYPE)
                return 0;
            bool in_left = from < v8_string_length(&left);
            from -= in_left ? 0 : v8_string_length(&left);
            pointer = in_left ? first : second;
            break;
        }
        case SLICED:
            from += (uint32_t)v8_smi(second);
            pointer = first;
            break;
        case THIN:
            pointer = first;
            break;
        default:
            return 0;
        }
    }
    return 0;
}

bool v8_string_read(struct v8_heap *heap, uint64_t pointer, uint32_t from, uint32_t count,
                    uint16_t *units)
{
    int budget = PIECES_MAX;
    for (uint32_t done = 0, size; done < count; done += size) {
        size =
            read_piece(heap, pointer, (uint64_t)from + done, count - done, units + done, &budget);
        if (!size)
            return false;
    }
    return true;
}

void v8_add_units(struct text *text, const uint16_t *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0x36 && i + 1 < count &&
            units[i + 1] >> 10 == 0x37) /* a surrogate pair */
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++i] & 0x3ff);
        if (point < 0xa0 && !isprint((int)point))
            text_printf(text, "\\x%02x", point);
        else
            text_add_code_point(text, point);
    }
}

bool v8_add_name(struct text *text, struct v8_heap *heap, uint64_t pointer)
{
    uint16_t units[NAME_UNITS_MAX];
    struct v8_object string = v8_object_at(heap, pointer);
    uint32_t count = MIN(v8_string_length(&string), NAME_UNITS_MAX);
    if (v8_string_read(heap, pointer, 0, count, units))
        v8_add_units(text, units, count);
    return !v8_is_pointer(pointer) || string.type != V8_NO_TYPE;
}

void v8_heap_free(struct v8_heap *heap)
{
    idmap_free(&heap->types, free);
}
