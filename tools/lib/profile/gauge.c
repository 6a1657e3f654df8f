#include "profile/gauge.h"

#include <math.h>
#include <string.h>

#include "base/io/file.h"
#include "base/memory.h"

bool gauge_is_named(const char *name)
{
    /* Go's profiles of goroutines and threads, async-profiler's live objects, and the two types of
     * a heap profile that counts no allocations. */
    static const char *const types[] = {
        "goroutine",    "goroutines", "goroutineleak", "goroutine_leak",
        "threadcreate", "live",       "objects",       "space",
    };
    if (!name)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        const char *unit = has_prefix(name, types[i]) ? name + strlen(types[i]) : NULL;
        if (unit && (!*unit || strcmp(unit, "_count") == 0 || strcmp(unit, "_bytes") == 0))
            return true;
    }
    return has_prefix(name, "inuse_");
}

uint64_t gauge_round(double average, double *carry)
{
    double whole = fmin(fmax(round(average + *carry), floor(average)), ceil(average));
    *carry += average - whole;
    return (uint64_t)fmin(whole, 0x1p62);
}
