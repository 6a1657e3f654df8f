#include "stacks/runtimes/hotspot/objects.h"

#include <string.h>
#include <sys/param.h>

enum {
    SUPERCLASSES_MAX = 32,
    FIELDS_MAX = 1024,
    CACHED_MAX = 4096,
    CHARACTERS_MAX = 128,
    COMPACT_CLASS_SHIFT = 42 /* a compact header has its class in its highest 22 bits */
};

/* The flags of a field, from JDK 21. */
enum {
    FIELD_INITIALIZED = 1,
    FIELD_GENERIC = 4,
    FIELD_CONTENDED = 16
};

/* They are settled before the first Java thread starts. */
static void read_flags(struct objects *objects)
{
    if (objects->has_flags)
        return;
    static const char *const NAMES[] = {"UseCompressedOops",       "UseCompressedClassPointers",
                                        "UseCompactObjectHeaders", "UseZGC",
                                        "ZGenerational",           "UseShenandoahGC"};
    bool values[ARRAY_LENGTH(NAMES)] = {[4] = objects->vm->layout.version >= 25};
    vm_flags(objects->vm, NAMES, values, ARRAY_LENGTH(NAMES));
    objects->has_flags = true;
    objects->narrow_references = values[0];
    objects->narrow_classes = values[1];
    objects->compact_headers = values[2];
    objects->colored_references = values[3] && values[4];
    objects->move_concurrently = values[3] || values[5];
}

static uint64_t widen(const struct vm *vm, uint64_t narrow, uint64_t base_at, uint64_t shift_at)
{
    return narrow ? vm_word(vm, base_at) + (narrow << vm_number(vm, shift_at, 4) % 32) : 0;
}

/* Generational ZGC keeps colors below the address. One of bits 12 to 15 is set, and the address
 * begins just above that one. */
uint64_t objects_root(struct objects *objects, uint64_t address)
{
    read_flags(objects);
    uint64_t reference = vm_word(objects->vm, address);
    if (!objects->colored_references)
        return reference;
    return reference & 0xf000 ? reference >> (__builtin_ctzll(reference & 0xf000) + 1) : 0;
}

static uint64_t class_of(struct objects *objects, uint64_t object)
{
    const struct vm *vm = objects->vm;
    read_flags(objects);
    if (!objects->narrow_classes)
        return vm_word(vm, object + 8);
    uint64_t narrow = objects->compact_headers ? vm_word(vm, object) >> COMPACT_CLASS_SHIFT
                                               : vm_number(vm, object + 8, 4);
    return widen(vm, narrow, vm->layout.class_base_at, vm->layout.class_shift_at);
}

struct vm_name objects_class_name(struct objects *objects, uint64_t object)
{
    const struct vm *vm = objects->vm;
    return vm_symbol(vm, vm_word(vm, class_of(objects, object) + vm->layout.class_name));
}

struct field {
    uint32_t name_index, offset;
};

/* JDK 17 has six 16-bit numbers for each field. The last two are its offset, above a 2-bit tag. */
static struct field next_fixed_field(struct vm_stream *stream)
{
    uint32_t numbers[6];
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        numbers[i] = vm_stream_byte(stream);
        numbers[i] |= (uint32_t)vm_stream_byte(stream) << 8;
    }
    return (struct field){numbers[1], (numbers[5] << 16 | numbers[4]) >> 2};
}

/* Later ones pack a name, a type, an offset, access flags, flags, and what those flags call for. */
static struct field next_packed_field(struct vm_stream *stream)
{
    uint32_t numbers[5];
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        numbers[i] = vm_stream_number(stream);
    uint32_t optional = numbers[4] & (FIELD_INITIALIZED | FIELD_GENERIC | FIELD_CONTENDED);
    for (int i = 0; i < __builtin_popcount(optional); i++)
        vm_stream_number(stream);
    return (struct field){numbers[0], numbers[2]};
}

static uint32_t declared_field(const struct vm *vm, uint64_t class, const char *name)
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t pool = vm_word(vm, class + layout->class_pool);
    struct vm_stream stream = {
        .vm = vm, .address = vm_word(vm, class + layout->class_fields) + layout->array_items};
    bool is_packed = layout->version > 17;
    uint64_t count =
        is_packed ? vm_stream_number(&stream) : vm_number(vm, class + layout->class_field_count, 2);
    if (is_packed)
        vm_stream_number(&stream); /* how many fields of the JVM's own follow these */
    for (uint64_t i = 0; i < MIN(count, FIELDS_MAX) && !stream.failed; i++) {
        struct field field = is_packed ? next_packed_field(&stream) : next_fixed_field(&stream);
        if (strcmp(vm_pool_symbol(vm, pool, field.name_index).text, name) == 0)
            return field.offset;
    }
    return 0;
}

/* Where the field is, or 0. A subclass of Thread may have a `name` too, so the oldest one counts.
 */
static uint64_t field_address(struct objects *objects, uint64_t object, const char *name)
{
    const struct vm *vm = objects->vm;
    uint64_t class = object ? class_of(objects, object) : 0, key[] = {class, (uintptr_t)name};
    if (!class)
        return 0;
    if (objects->offsets.count == CACHED_MAX)
        objects_free(objects);
    uint32_t id = intern_add(&objects->fields, key, sizeof key);
    if (id == objects->offsets.count) {
        uint32_t offset = 0;
        for (int i = 0; class && i < SUPERCLASSES_MAX; i++) {
            offset = declared_field(vm, class, name) ?: offset;
            class = vm_word(vm, class + vm->layout.class_super);
        }
        vector_push(&objects->offsets, offset);
    }
    return objects->offsets.items[id] ? object + objects->offsets.items[id] : 0;
}

uint64_t objects_reference(struct objects *objects, uint64_t object, const char *name)
{
    const struct vm *vm = objects->vm;
    uint64_t address = field_address(objects, object, name);
    if (!address) /* the JVM may be too young for its flags to be read */
        return 0;
    return objects->narrow_references ? widen(vm, vm_number(vm, address, 4), vm->layout.oop_base_at,
                                              vm->layout.oop_shift_at)
                                      : objects_root(objects, address);
}

uint64_t objects_long(struct objects *objects, uint64_t object, const char *name)
{
    return vm_word(objects->vm, field_address(objects, object, name));
}

/* Returns how many bytes it took, or 0 if there is no room for them. */
static size_t put_utf8(char *text, size_t room, uint32_t character)
{
    size_t size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    if (size > room)
        return 0;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3f));
    text[0] = (char)(size > 1 ? 0xff00 >> size | character : character);
    return size;
}

/* A String's `value` is an array of bytes: Latin-1, or UTF-16 if its `coder` is 1. */
void objects_string(struct objects *objects, uint64_t string, char *text, size_t size)
{
    const struct vm *vm = objects->vm;
    memset(text, 0, size);
    uint64_t array = objects_reference(objects, string, "value");
    uint64_t coder_at = field_address(objects, string, "coder");
    if (!coder_at || strcmp(objects_class_name(objects, array).text, "[B") != 0)
        return;
    size_t width = vm_number(vm, coder_at, 1) ? 2 : 1;
    uint64_t length_at = array + (objects->compact_headers ? 8 : objects->narrow_classes ? 12 : 16);
    uint64_t bytes_at = vm->layout.version >= 25 ? length_at + 4 : roundup(length_at + 4, 8);
    struct vm_object bytes;
    vm_object_read(vm, bytes_at, MIN(vm_number(vm, length_at, 4), CHARACTERS_MAX * width), &bytes);
    for (size_t at = 0, used = 0, put = 1; put && at < bytes.size; at += width, used += put) {
        uint32_t character = (uint32_t)vm_member(&bytes, at, width);
        if (character >> 10 == 0xd800 >> 10) { /* the first half of a pair */
            at += width;
            character =
                0x10000 + ((character & 0x3ff) << 10 | (vm_member(&bytes, at, width) & 0x3ff));
        }
        put = put_utf8(text + used, size - 1 - used, character);
    }
}

void objects_free(struct objects *objects)
{
    intern_free(&objects->fields);
    objects->fields = (struct intern){0};
    vector_free(&objects->offsets);
}
