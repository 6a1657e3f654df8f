#include "stacks/runtimes/cpython/memory.h"

#include <string.h>

#include "base/process/proc.h"

void still_memory_begin(struct still_memory *memory, const struct still_thread *thread)
{
    struct block_cache *cache = &memory->cache;
    bool is_same = cache->process.read == runtime_read_process && cache->process.pid == thread->tid;
    cache->process.pid = thread->tid; /* the first thread may have ended */
    memory->native = thread->stack;
    memory->wanted.count = 0;
    vector_each (block, &cache->blocks)
        if (is_same && block->used)
            vector_push(&memory->wanted, block->address);
    cache->blocks.count = proc_read_blocks(thread->tid, memory->wanted.items, memory->wanted.count,
                                           CACHED_BLOCK_BYTES, cache->bytes.items);
    for (size_t i = 0; i < cache->blocks.count; i++)
        cache->blocks.items[i] =
            (struct cached_block){memory->wanted.items[i], i * CACHED_BLOCK_BYTES, false};
}

size_t still_memory_read(const struct runtime *runtime, uint64_t address, void *bytes, size_t size)
{
    struct still_memory *memory = runtime->read_context;
    const struct raw_stack *native = memory->native;
    uint64_t into_stack = address - native->registers->value[REGISTER_SP];
    if (into_stack < native->memory_size && size <= native->memory_size - into_stack) {
        memcpy(bytes, native->memory + into_stack, size);
        return size;
    }
    return block_cache_read(&memory->cache, address, bytes, size);
}

void still_memory_free(struct still_memory *memory)
{
    block_cache_free(&memory->cache);
    vector_free(&memory->wanted);
}
