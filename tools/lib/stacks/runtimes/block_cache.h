/* Another process's memory, read in blocks that are then kept.
 *
 * A system call costs as much as copying a few kilobytes. So this pays for many small reads that
 * lie close together, but it is right only for as long as that memory does not change.
 */
#pragma once

#include "stacks/runtimes/runtime.h"

enum {
    CACHED_BLOCK_BYTES = 512
};

struct cached_block {
    uint64_t address;
    size_t at; /* in `bytes` */
    bool used;
};

/* Set `process`; the rest starts as zeroes. */
struct block_cache {
    struct runtime process;
    VECTOR(struct cached_block) blocks; /* by address */
    VECTOR(unsigned char) bytes;
};

/* Returns how many bytes could be read. */
size_t block_cache_read(struct block_cache *cache, uint64_t address, void *bytes, size_t size);
/* A copy of `process` that reads through the cache. */
struct runtime block_cache_runtime(struct block_cache *cache);
void block_cache_free(struct block_cache *cache);
