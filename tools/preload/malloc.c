/* The C allocator. The bytes are those asked for, by calls that succeed; for realloc, the new size.
 */
#include <malloc.h>
#include <stdlib.h>

#include "preload/allocator.h"

PER_THREAD bool allocation_is_counted;

static inline bool take_token(void)
{
    if (LIKELY(!allocation_is_counted))
        return false;
    allocation_is_counted = false;
    return true;
}

/* There is no next function while it is being looked up. Old versions of dlsym call calloc then,
 * and manage without the memory. */
#define ALLOCATE(name, bytes, ...)              \
    __typeof__(&(name)) next = NEXT(name);      \
    if (!next)                                  \
        return NULL;                            \
    if (take_token())                           \
        return next(__VA_ARGS__);               \
    void *block = next(__VA_ARGS__);            \
    if (block)                                  \
        COUNT(RING_ALLOCATED, bytes, ANY_FILE); \
    return block

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED void *malloc(size_t size)
{
    ALLOCATE(malloc, size, size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    ALLOCATE(calloc, count * size, count, size);
}

EXPORTED void *realloc(void *old, size_t size)
{
    ALLOCATE(realloc, size, old, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(aligned_alloc, size, alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(memalign, size, alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    ALLOCATE(valloc, size, size);
}

EXPORTED void *pvalloc(size_t size)
{
    ALLOCATE(pvalloc, size, size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    bool counted_outside = take_token();
    int failure = NEXT(posix_memalign)(block, alignment, size);
    if (!failure && !counted_outside)
        COUNT(RING_ALLOCATED, size, ANY_FILE);
    return failure;
}

/* glibc's calls realloc. */
EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
    __typeof__(&reallocarray) next = NEXT(reallocarray);
    allocation_is_counted = true;
    void *block = next(old, count, size);
    allocation_is_counted = false;
    if (block)
        COUNT(RING_ALLOCATED, count * size, ANY_FILE);
    return block;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
