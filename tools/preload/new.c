/* C++'s operator new, by its mangled names. That of libstdc++ calls malloc, but those of jemalloc
 * and tcmalloc do not.
 *
 * A C program that loads a C++ plug-in, as Python does, has no next operator that we could see.
 * Then these are malloc and free, as libstdc++'s are. Delete is here only so that the two always
 * match.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "preload/allocator.h"

/* The variants take up to two more arguments (a size, an alignment, std::nothrow). All go in
 * registers, so one signature passes on whichever there are. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

static void *allocate_plainly(size_t size, size_t alignment)
{
    void *block = NULL;
    if (alignment <= sizeof block)
        return malloc(size ?: 1);
    return posix_memalign(&block, alignment, size ?: 1) == 0 ? block : NULL;
}

/* Only the plug-in's own C++ library can call its new_handler and throw std::bad_alloc. */
static new_function *operator_of(const void *caller, const char *name, new_function *ours)
{
    Dl_info place;
    void *plugin = dladdr(caller, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    new_function *found = plugin ? (new_function *)dlsym(plugin, name) : NULL;
    if (!found || found == ours)
        abort();
    return found;
}

#define NEW_OPERATOR(name, aligned, throws)                                                    \
    EXPORTED new_function name;                                                                \
    void *name(size_t size, size_t second, size_t third)                                       \
    {                                                                                          \
        new_function *next = NEXT(name);                                                       \
        bool outermost = !allocation_is_counted;                                               \
        allocation_is_counted = true;                                                          \
        void *block =                                                                          \
            next ? next(size, second, third) : allocate_plainly(size, (aligned) ? second : 0); \
        allocation_is_counted = false;                                                         \
        if (!block && !next && (throws))                                                       \
            return operator_of(__builtin_return_address(0), #name, name)(size, second, third); \
        if (block && outermost)                                                                \
            COUNT(RING_ALLOCATED, size, ANY_FILE);                                             \
        return block;                                                                          \
    }

NEW_OPERATOR(_Znwm, false, true)
NEW_OPERATOR(_Znam, false, true)
NEW_OPERATOR(_ZnwmRKSt9nothrow_t, false, false)
NEW_OPERATOR(_ZnamRKSt9nothrow_t, false, false)
NEW_OPERATOR(_ZnwmSt11align_val_t, true, true)
NEW_OPERATOR(_ZnamSt11align_val_t, true, true)
NEW_OPERATOR(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false)
NEW_OPERATOR(_ZnamSt11align_val_tRKSt9nothrow_t, true, false)

#define DELETE_OPERATOR(name)                           \
    EXPORTED delete_function name;                      \
    void name(void *block, size_t second, size_t third) \
    {                                                   \
        delete_function *next = NEXT(name);             \
        if (next)                                       \
            next(block, second, third);                 \
        else                                            \
            free(block);                                \
    }

DELETE_OPERATORS(DELETE_OPERATOR)
