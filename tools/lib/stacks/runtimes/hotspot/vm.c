#include "stacks/runtimes/hotspot/vm.h"

#include <string.h>
#include <sys/param.h>

#include "stacks/runtimes/block_cache.h"

enum {
    FLAGS_MAX = 4096,
    FLAG_NAME_SIZE = 64
};

uint64_t vm_number(const struct vm *vm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return runtime_read(vm->runtime, address, &value, size) ? value : 0;
}

uint64_t vm_word(const struct vm *vm, uint64_t address)
{
    return runtime_read_word(vm->runtime, address);
}

bool vm_object_read(const struct vm *vm, uint64_t address, uint64_t size, struct vm_object *object)
{
    object->size =
        vm->runtime->read(vm->runtime, address, object->bytes, MIN(size, sizeof object->bytes));
    return object->size > 0;
}

uint64_t vm_member(const struct vm_object *object, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset < object->size && size <= object->size - offset)
        memcpy(&value, object->bytes + offset, size);
    return value;
}

struct vm_name vm_symbol(const struct vm *vm, uint64_t symbol)
{
    struct vm_name name = {""};
    struct vm_object object;
    uint64_t start = vm->layout.symbol_bytes;
    if (!vm_object_read(vm, symbol, sizeof object.bytes, &object) || start >= object.size)
        return name;
    size_t length = vm_member(&object, vm->layout.symbol_length, 2);
    length = MIN(MIN(length, object.size - start), sizeof name.text - 1);
    if (!memchr(object.bytes + start, 0, length)) /* modified UTF-8 has no zero bytes */
        memcpy(name.text, object.bytes + start, length);
    return name;
}

/* The entries follow the pool's header. */
struct vm_name vm_pool_symbol(const struct vm *vm, uint64_t pool, uint64_t index)
{
    return vm_symbol(vm, vm_word(vm, pool + vm->layout.pool_size + 8 * index));
}

struct vm_name vm_string(const struct vm *vm, uint64_t address)
{
    struct vm_name name = {""};
    vm->runtime->read(vm->runtime, address, name.text, sizeof name.text - 1);
    return name;
}

void vm_stream_seek(struct vm_stream *stream, uint64_t address)
{
    uint64_t behind = stream->address - address;
    if (behind > stream->size) {
        stream->address = address;
        stream->size = behind = 0;
    }
    stream->used = stream->size - behind;
}

uint8_t vm_stream_byte(struct vm_stream *stream)
{
    if (stream->used == stream->size && !stream->failed) {
        const struct runtime *runtime = stream->vm->runtime;
        stream->size =
            runtime->read(runtime, stream->address, stream->buffer, sizeof stream->buffer);
        stream->address += stream->size;
        stream->used = 0;
        stream->failed = !stream->size;
    }
    return stream->failed ? 0 : stream->buffer[stream->used++];
}

/* A byte of 192 or more says that another follows, which counts 64 times as much. After JDK 17
 * each byte is stored plus one, so that none is zero. */
uint32_t vm_stream_number(struct vm_stream *stream)
{
    uint32_t excess = stream->vm->layout.version > 17, sum = 0;
    for (int i = 0; i < 5; i++) {
        uint32_t byte = vm_stream_byte(stream);
        stream->failed |= byte < excess;
        sum += (byte - excess) << (6 * i);
        if (byte < 192)
            break;
    }
    return stream->failed ? 0 : sum;
}

void vm_flags(const struct vm *vm, const char *const *names, bool *values, size_t count)
{
    const struct jvm_layout *layout = &vm->layout;
    uint64_t flags = vm_word(vm, layout->flags_at), flag_count = vm_word(vm, layout->flag_count_at);
    struct block_cache cache = {.process = *vm->runtime};
    struct runtime cached = block_cache_runtime(&cache);
    for (uint64_t i = 0; i < MIN(flag_count, FLAGS_MAX); i++) {
        uint64_t flag = flags + i * layout->flag_size;
        char name[FLAG_NAME_SIZE] = "";
        cached.read(&cached, runtime_read_word(&cached, flag + layout->flag_name), name,
                    sizeof name - 1);
        for (size_t j = 0; j < count; j++)
            if (strcmp(name, names[j]) == 0)
                values[j] = vm_number(vm, vm_word(vm, flag + layout->flag_value), 1);
    }
    block_cache_free(&cache);
}
