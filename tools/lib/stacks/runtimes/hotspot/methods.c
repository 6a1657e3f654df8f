#include "stacks/runtimes/hotspot/methods.h"

#include <stdio.h>
#include <string.h>

#include "base/io/file.h"
#include "base/text.h"

enum {
    HAS_LINE_TABLE = 1, /* among a ConstMethod's flags */
    LINE_ESCAPE = 0xff,
    LINES_MAX = 1 << 14,
    ENTRY_BYTES = 64 /* what an entry of a table costs, beside its content */
};

/* Packages whose code a finding should not blame while the user's own is on the stack. */
static const char *const LIBRARIES[] = {
    "java.",          "javax.",          "jakarta.",       "jdk.",
    "sun.",           "com.sun.",        "kotlin.",        "kotlinx.",
    "scala.",         "clojure.",        "groovy.",        "akka.",
    "reactor.",       "okhttp3.",        "okio.",          "org.apache.",
    "org.eclipse.",   "org.codehaus.",   "org.glassfish.", "org.springframework.",
    "org.hibernate.", "org.jboss.",      "org.slf4j.",     "org.postgresql.",
    "org.h2.",        "org.sqlite.",     "org.mariadb.",   "org.junit.",
    "com.mysql.",     "com.zaxxer.",     "com.google.",    "com.mongodb.",
    "com.fasterxml.", "ch.qos.logback.", "redis.clients.", "io.netty.",
    "io.grpc.",       "io.vertx.",       "io.undertow.",   "io.quarkus.",
    "io.micronaut.",  "io.lettuce.",     "io.reactivex.",
};

static enum place_role role_of(const char *class_name, bool is_hidden)
{
    bool is_handle = has_prefix(class_name, "java.lang.invoke.");
    if ((is_handle && (is_hidden || strstr(class_name, "$Holder") ||
                       strcmp(class_name, "java.lang.invoke.MethodHandle") == 0)) ||
        (is_hidden && strstr(class_name, "$$Lambda")))
        return PLACE_PLUMBING;
    for (size_t i = 0; i < ARRAY_LENGTH(LIBRARIES); i++)
        if (has_prefix(class_name, LIBRARIES[i]))
            return PLACE_LIBRARY;
    return PLACE_OWN;
}

static const char *keep(struct methods *methods, const char *string)
{
    uint32_t count = intern_count(&methods->strings),
             id = intern_add_string(&methods->strings, string);
    methods->bytes += id == count ? strlen(string) + ENTRY_BYTES : 0;
    return intern_get(&methods->strings, id);
}

static place_id keep_place(struct methods *methods, const struct java_place *place)
{
    uint32_t count = intern_count(&methods->places);
    place_id id = intern_add(&methods->places, place, sizeof *place);
    methods->bytes += id == count ? sizeof *place + ENTRY_BYTES : 0;
    return id;
}

/* What the methods of one class have in common. */
struct java_class {
    const char *name, *file;
    enum place_role role;
    uint32_t pool_length;
    uint32_t collections; /* how many there had been when it was read */
};

/* Class "com/shop/Cart", with "Cart.java", gives "com.shop.Cart" in "com/shop/Cart.java". A hidden
 * class's name ends in its address, which differs in each run. */
static struct java_class make_class(struct methods *methods, char *name, const char *source_file)
{
    char file[2 * sizeof(struct vm_name)];
    char *address = strstr(name, "+0x");
    if (address)
        *address = '\0';
    const char *slash = strrchr(name, '/');
    int package_length = slash && *source_file ? (int)(slash + 1 - name) : 0;
    snprintf(file, sizeof file, "%.*s%s", package_length, name, source_file);
    for (char *next = name; (next = strchr(next, '/'));)
        *next = '.';
    return (struct java_class){.name = keep(methods, name),
                               .file = keep(methods, file),
                               .role = role_of(name, address != NULL)};
}

/* NULL if there is no constant pool at that address. */
static const struct java_class *class_of_pool(struct methods *methods, uint64_t pool_at)
{
    struct java_class *class = idmap_get(&methods->class_by_pool, pool_at);
    if (class && class->collections == methods->collections)
        return class;
    const struct vm *vm = methods->vm;
    const struct jvm_layout *layout = &vm->layout;
    struct vm_object pool;
    if (!vm_object_read(vm, pool_at, layout->pool_size, &pool))
        return NULL;
    uint64_t class_at = vm_member(&pool, layout->pool_class, 8);
    uint64_t file_index = vm_member(&pool, layout->pool_source_file, 2);
    struct vm_name name = vm_symbol(vm, vm_word(vm, class_at + layout->class_name));
    struct vm_name file =
        file_index ? vm_pool_symbol(vm, pool_at, file_index) : (struct vm_name){""};
    if (!*name.text)
        return NULL;
    methods->bytes += class ? 0 : sizeof *class + ENTRY_BYTES;
    class = idmap_ensure(&methods->class_by_pool, pool_at, sizeof *class);
    *class = make_class(methods, name.text, file.text);
    class->pool_length = (uint32_t)vm_member(&pool, layout->pool_length, 4);
    class->collections = methods->collections;
    return class;
}

static uint32_t read_difference(struct vm_stream *stream)
{
    uint32_t folded = vm_stream_number(stream); /* its sign is its lowest bit */
    return folded >> 1 ^ -(folded & 1);
}

/* The table follows the bytecode. Each entry is the difference from the one before: 5 bits for the
 * bytecode index and 3 for the line, or an escape and two whole numbers. */
static void read_lines(const struct vm *vm, struct method *method)
{
    struct vm_stream stream = {.vm = vm, .address = method->bytecode + method->bytecode_size};
    struct line_entry entry = {0};
    for (uint8_t byte; method->lines.count < LINES_MAX && (byte = vm_stream_byte(&stream));) {
        entry.bytecode_index += byte == LINE_ESCAPE ? read_difference(&stream) : byte >> 3;
        entry.line += byte == LINE_ESCAPE ? read_difference(&stream) : byte & 7;
        if (stream.failed || entry.bytecode_index >= method->bytecode_size)
            return;
        vector_push(&method->lines, entry);
    }
}

/* Method -> ConstMethod -> ConstantPool -> class. Changes nothing unless all of that is there. */
static bool read_method(struct methods *methods, uint64_t address, struct method *method)
{
    const struct vm *vm = methods->vm;
    const struct jvm_layout *layout = &vm->layout;
    struct vm_object constant;
    uint64_t constant_at = vm_word(vm, address + layout->method_const);
    if (!constant_at || !vm_object_read(vm, constant_at, layout->const_size, &constant))
        return false;
    uint64_t pool_at = vm_member(&constant, layout->const_pool, 8);
    uint64_t name_index = vm_member(&constant, layout->const_name, 2);
    uint64_t bytecode_size = vm_member(&constant, layout->const_code_size, 2);
    if (layout->const_size + bytecode_size > 8 * vm_member(&constant, layout->const_words, 4) ||
        !name_index)
        return false;
    const struct java_class *class = class_of_pool(methods, pool_at);
    if (!class || name_index >= class->pool_length)
        return false;
    struct vm_name name = vm_pool_symbol(vm, pool_at, name_index);
    if (!*name.text)
        return false;
    char function[2 * sizeof name];
    snprintf(function, sizeof function, "%s.%s", class->name, name.text);
    struct java_place place = {keep(methods, function), class->file, 0, class->role};
    if (place.function != method->place.function || pool_at != method->pool ||
        bytecode_size != method->bytecode_size)
        vector_free(&method->decoded.instructions);
    method->address = address;
    method->place = place;
    method->pool = pool_at;
    method->bytecode = constant_at + layout->const_size;
    method->bytecode_size = bytecode_size;
    size_t capacity = method->lines.capacity;
    method->lines.count = 0;
    if (vm_member(&constant, layout->const_flags, 2) & HAS_LINE_TABLE)
        read_lines(vm, method);
    methods->bytes += (method->lines.capacity - capacity) * sizeof *method->lines.items;
    return true;
}

void methods_refresh(struct methods *methods)
{
    const struct vm *vm = methods->vm;
    uint64_t heap = vm_word(vm, vm->layout.heap_at);
    uint32_t collections;
    if (runtime_read(vm->runtime, heap + vm->layout.heap_collections, &collections, 4))
        methods->collections = collections;
}

static void free_method(void *value)
{
    struct method *method = value;
    if (!method)
        return;
    vector_free(&method->lines);
    vector_free(&method->decoded.instructions);
    free(method);
}

const struct method *methods_find(struct methods *methods, uint64_t address)
{
    struct method *known = idmap_get(&methods->by_address, address), fresh = {0};
    if (known && known->collections == methods->collections)
        return known;
    if (address % 8 || methods->bytes > JAVA_READ_BYTES_MAX ||
        !read_method(methods, address, known ?: &fresh)) {
        /* Once the process has ended, nothing can be read, and nothing changes any more. */
        if (known && vm_word(methods->vm, methods->vm->layout.heap_at))
            free_method(idmap_remove(&methods->by_address, address));
        return idmap_get(&methods->by_address, address);
    }
    if (!known) {
        known = idmap_ensure(&methods->by_address, address, sizeof *known);
        *known = fresh;
        methods->bytes += sizeof *known + ENTRY_BYTES;
    }
    known->collections = methods->collections;
    return known;
}

struct bytecode *methods_bytecode(struct methods *methods, const struct method *method)
{
    struct bytecode *decoded =
        &((struct method *)idmap_get(&methods->by_address, method->address))->decoded;
    if (!decoded->instructions.count && methods->bytes <= JAVA_READ_BYTES_MAX) {
        bytecode_read(decoded, methods->vm, method->bytecode, (uint32_t)method->bytecode_size);
        methods->bytes += decoded->instructions.capacity * sizeof(struct instruction);
    }
    return decoded;
}

place_id methods_place(struct methods *methods, const struct method *method, int64_t bytecode_index)
{
    const struct line_entry *best = NULL; /* the table is in no order */
    vector_each (entry, &method->lines)
        if (entry->bytecode_index <= bytecode_index &&
            (!best || entry->bytecode_index > best->bytecode_index))
            best = entry;
    struct java_place place = method->place;
    place.line = best ? best->line : 0;
    return keep_place(methods, &place);
}

place_id methods_label_in(struct methods *methods, const struct method *method, const char *label)
{
    struct java_place place = method->place;
    place.function = keep(methods, label);
    place.role = place.role == PLACE_OWN ? PLACE_OWN : PLACE_LIBRARY;
    return keep_place(methods, &place);
}

place_id methods_label(struct methods *methods, const char *name, enum place_role role)
{
    struct java_place place = {keep(methods, name), keep(methods, ""), 0, role};
    return keep_place(methods, &place);
}

const struct java_place *methods_place_at(const struct methods *methods, place_id place)
{
    return intern_get(&methods->places, place);
}

void methods_free(struct methods *methods)
{
    idmap_free(&methods->by_address, free_method);
    idmap_free(&methods->class_by_pool, free);
    intern_free(&methods->strings);
    intern_free(&methods->places);
    *methods = (struct methods){.vm = methods->vm};
}
