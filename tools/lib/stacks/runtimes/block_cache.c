#include "stacks/runtimes/block_cache.h"

#include <string.h>
#include <sys/param.h>

#include "base/search.h"

enum {
    BLOCKS_MAX = 4096
};

static const unsigned char *block_at(struct block_cache *cache, uint64_t address)
{
    size_t index = vector_count_up_to(&cache->blocks, address, address);
    if (index && cache->blocks.items[index - 1].address == address) {
        cache->blocks.items[index - 1].used = true;
        return cache->bytes.items + cache->blocks.items[index - 1].at;
    }
    if (cache->blocks.count == BLOCKS_MAX)
        index = cache->blocks.count = 0;
    size_t count = cache->blocks.count, at = count * CACHED_BLOCK_BYTES;
    vector_reserve(&cache->bytes, at + CACHED_BLOCK_BYTES);
    if (!runtime_read(&cache->process, address, cache->bytes.items + at, CACHED_BLOCK_BYTES))
        return NULL;
    vector_push(&cache->blocks, (struct cached_block){0});
    struct cached_block *block = &cache->blocks.items[index];
    memmove(block + 1, block, (count - index) * sizeof *block);
    *block = (struct cached_block){address, at, true};
    return cache->bytes.items + at;
}

size_t block_cache_read(struct block_cache *cache, uint64_t address, void *bytes, size_t size)
{
    if (size > CACHED_BLOCK_BYTES)
        return cache->process.read(&cache->process, address, bytes, size);
    size_t done = 0;
    while (done < size) {
        size_t into = (address + done) % CACHED_BLOCK_BYTES;
        size_t part = MIN(size - done, CACHED_BLOCK_BYTES - into);
        const unsigned char *block = block_at(cache, address + done - into);
        if (!block)
            break;
        memcpy((char *)bytes + done, block + into, part);
        done += part;
    }
    return done;
}

static size_t read_cached(const struct runtime *runtime, uint64_t address, void *bytes, size_t size)
{
    return block_cache_read(runtime->read_context, address, bytes, size);
}

struct runtime block_cache_runtime(struct block_cache *cache)
{
    struct runtime runtime = cache->process;
    runtime.read = read_cached;
    runtime.read_context = cache;
    return runtime;
}

void block_cache_free(struct block_cache *cache)
{
    vector_free(&cache->blocks);
    vector_free(&cache->bytes);
}
