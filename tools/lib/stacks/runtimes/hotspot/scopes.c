#include "stacks/runtimes/hotspot/scopes.h"

#include <string.h>
#include <sys/param.h>

#include "base/search.h"

enum {
    ENTRY_TABLE_BYTES_MAX = 1 << 20,
    RECORDS_MAX = 1 << 17,
    METHODS_MAX = 1 << 14
};

struct reader {
    struct scopes *scopes;
    const struct scope_tables *tables;
    struct vm_stream stream;
    struct idmap positions;   /* by the offset of a record */
    struct intern known;      /* the scopes, in the order of their list */
    VECTOR(uint64_t) methods; /* by their number in the metadata; 0 until read */
};

static int32_t add_scope(struct reader *reader, struct position call, uint64_t method)
{
    struct scopes *scopes = reader->scopes;
    const struct {
        uint64_t method;
        struct position call;
    } key = {method, call};
    uint32_t depth = call.scope == NO_SCOPE ? 0 : scopes->list.items[call.scope].depth + 1;
    if (!method || depth == INLINED_MAX)
        return NO_SCOPE;
    uint32_t id = intern_add(&reader->known, &key, sizeof key);
    if (id == scopes->list.count)
        vector_push(&scopes->list, (struct scope){method, call, depth});
    return (int32_t)id;
}

static uint64_t method_numbered(struct reader *reader, uint32_t number)
{
    if (!number || number > METHODS_MAX)
        return 0;
    uint64_t *method = vector_at(&reader->methods, number);
    if (!*method)
        *method = vm_word(reader->stream.vm, reader->tables->metadata + 8 * (uint64_t)(number - 1));
    return *method;
}

/* A record begins with its caller's offset, its method's number among the nmethod's metadata, and
 * its bytecode index plus one. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` has a limit */
static struct position read_position(struct reader *reader, uint32_t offset, int depth)
{
    const struct position *known = idmap_get(&reader->positions, offset);
    struct position position = {NO_SCOPE, 0};
    if (known || depth == INLINED_MAX || reader->positions.count > RECORDS_MAX)
        return known ? *known : position;
    vm_stream_seek(&reader->stream, reader->tables->scopes + offset);
    uint32_t caller = vm_stream_number(&reader->stream), number = vm_stream_number(&reader->stream);
    uint32_t index = vm_stream_number(&reader->stream);
    position.bytecode_index = index ? (uint16_t)(index - 1) : 0;
    if (reader->stream.failed)
        return position;
    if (caller) {
        struct position call = read_position(reader, caller, depth + 1);
        if (call.scope != NO_SCOPE)
            position.scope = add_scope(reader, call, method_numbered(reader, number));
    } else if (number) {
        position.scope = 0;
    }
    return *(struct position *)idmap_ensure(&reader->positions, offset, sizeof position) = position;
}

bool scopes_read(struct scopes *scopes, const struct vm *vm, const struct scope_tables *tables)
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t stride = layout->pc_desc_size, bytes = tables->entries_end - tables->entries;
    if (bytes > ENTRY_TABLE_BYTES_MAX || stride < 4 || stride > ENTRY_TABLE_BYTES_MAX ||
        MAX(layout->pc_desc_pc, layout->pc_desc_scope) > stride - 4)
        return false;
    struct reader reader = {.scopes = scopes, .tables = tables, .stream.vm = vm};
    scopes->entry_index = MAX(tables->entry_index, 0);
    add_scope(&reader, (struct position){NO_SCOPE, 0}, tables->method);
    unsigned char *copy = xmalloc(bytes + 1);
    bool was_read = scopes->list.count && runtime_read(vm->runtime, tables->entries, copy, bytes);
    for (uint64_t at = 0; was_read && at + stride <= bytes; at += stride) {
        uint32_t code_offset;
        int32_t record;
        memcpy(&code_offset, copy + at + layout->pc_desc_pc, 4);
        memcpy(&record, copy + at + layout->pc_desc_scope, 4);
        if (record > 0) /* the first and the last are only bounds */
            vector_push(&scopes->entries,
                        (struct scope_entry){
                            code_offset, read_position(&reader, (uint32_t)record, 0), ENTRY_OTHER});
    }
    free(copy);
    idmap_free(&reader.positions, free);
    intern_free(&reader.known);
    vector_free(&reader.methods);
    return was_read;
}

const struct scope_entry *scopes_entry_from(const struct scopes *scopes, uint32_t code_offset)
{
    size_t index = vector_count_below(&scopes->entries, code_offset, code_offset);
    return index < scopes->entries.count ? &scopes->entries.items[index] : NULL;
}

uint32_t scopes_places(const struct scopes *scopes, struct methods *methods,
                       struct position position, place_id *places)
{
    uint32_t count = 0;
    for (; position.scope != NO_SCOPE; position = scopes->list.items[position.scope].call) {
        const struct method *method =
            methods_find(methods, scopes->list.items[position.scope].method);
        if (!method)
            return 0;
        places[count++] = methods_place(methods, method, position.bytecode_index);
    }
    return count;
}

size_t scopes_bytes(const struct scopes *scopes)
{
    return scopes->list.capacity * sizeof(struct scope) +
           scopes->entries.capacity * sizeof(struct scope_entry);
}

void scopes_free(struct scopes *scopes)
{
    vector_free(&scopes->list);
    vector_free(&scopes->entries);
}
