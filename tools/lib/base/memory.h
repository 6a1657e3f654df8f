/* Allocation that does not fail, and growable arrays.
 *
 * Running out of memory is the one failure that is not returned to the caller: it ends the process
 * with a message and status 125. Nothing that cst holds outlives it, so there is nothing to undo.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define NEVER_NULL __attribute__((returns_nonnull))

_Noreturn void out_of_memory(void);
NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *string);
NEVER_NULL char *xstrndup(const char *string, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

/* A growable array; all zeroes is an empty one. Growing moves the items. The macros evaluate their
 * `vector` argument more than once. */
#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `wanted` items in all. New room is zeroed. */
#define vector_reserve(vector, wanted)                                             \
    ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (wanted), \
                                   sizeof(__typeof__(*(vector)->items))))

#define vector_push(vector, ...)                    \
    (vector_reserve((vector), (vector)->count + 1), \
     (vector)->items[(vector)->count++] = (__VA_ARGS__))

/* A pointer to item `index`, after growing the vector with zeroed items to hold it. */
#define vector_at(vector, index)                                                          \
    ((size_t)(index) >= (vector)->count                                                   \
         ? (vector_reserve((vector), (size_t)(index) + 1), (vector)->count = (index) + 1) \
         : 0,                                                                             \
     &(vector)->items[index])

/* Declares `item` as a pointer to each item in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared */
#define vector_each(item, vector)                              \
    for (__typeof__(&*(vector)->items) item = (vector)->items; \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define vector_sort(vector, compare)                                                              \
    ((vector)->count > 1                                                                          \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) \
         : (void)0)

#define vector_free(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
