/* The memory of a process, read with few system calls while one of its threads stands still.
 *
 * Frames lie close together, so memory is fetched in blocks. A thread's frames are mostly where
 * they were at its last sample, so the blocks that were needed then are fetched again at once, in a
 * single call.
 */
#pragma once

#include "recorder/heap_frames.h"
#include "stacks/runtimes/block_cache.h"

/* Set `cache.process`; the rest starts as zeroes. */
struct still_memory {
    struct block_cache cache;
    const struct raw_stack *native; /* what it has of the native stack is not read again */
    VECTOR(uint64_t) wanted;
};

/* Forgets what was read before. */
void still_memory_begin(struct still_memory *memory, const struct still_thread *thread);
/* A `read` for a runtime whose `read_context` is such a memory. */
size_t still_memory_read(const struct runtime *runtime, uint64_t address, void *bytes, size_t size);
void still_memory_free(struct still_memory *memory);
