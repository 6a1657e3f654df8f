#include "preload/next.h"

#include <dlfcn.h>
#include <errno.h>

#include "preload/sampling.h"

void *next_functions[WRAPPED_COUNT];

/* Other libraries' constructors run before ours, so the first call of any wrapper may come here.
 * Two threads that race store the same values. */
void *next_find(enum wrapped function)
{
#define NAME(name) #name,
    static const char *const names[] = {WRAPPED_FUNCTIONS(NAME)};
    static bool done;
    static PER_THREAD volatile bool looking;
    if (!__atomic_load_n(&done, __ATOMIC_ACQUIRE) && !looking) {
        int saved_errno = errno;
        struct countdown before = countdowns[RING_ALLOCATED];
        countdowns[RING_ALLOCATED].left_bytes = UINT64_MAX; /* these bytes are not the program's */
        looking = true;
        for (int i = 0; i < WRAPPED_COUNT; i++)
            __atomic_store_n(&next_functions[i], dlsym(RTLD_NEXT, names[i]), __ATOMIC_RELAXED);
        dlerror(); /* or the program would take our failures for its own */
        looking = false;
        countdowns[RING_ALLOCATED] = before;
        __atomic_store_n(&done, true, __ATOMIC_RELEASE);
        errno = saved_errno;
    }
    return __atomic_load_n(&next_functions[function], __ATOMIC_RELAXED);
}
