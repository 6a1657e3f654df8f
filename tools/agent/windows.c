#include "agent/windows.h"

#include <stdlib.h>
#include <sys/param.h>

bool windows_open_at(struct windows *windows, uint64_t now_ns, uint64_t *until_ns)
{
    uint64_t every_ns = windows->every_ns;
    *until_ns = UINT64_MAX;
    if (windows->length_ns == every_ns)
        return true;
    if (now_ns >= windows->cycle_end_ns) {
        windows->cycle_end_ns = (now_ns / every_ns + 1) * every_ns;
        windows->offset_ns = (uint64_t)(erand48(windows->seed) * (double)every_ns);
    }
    uint64_t since_opening_ns = (now_ns % every_ns + every_ns - windows->offset_ns) % every_ns;
    bool open = since_opening_ns < windows->length_ns;
    uint64_t left_ns = (open ? windows->length_ns : every_ns) - since_opening_ns;
    *until_ns = MIN(now_ns + left_ns, windows->cycle_end_ns);
    return open;
}

uint64_t windows_scale(const struct windows *windows, uint64_t seen_ns)
{
    if (!windows->every_ns)
        return seen_ns;
    return (uint64_t)((double)seen_ns * (double)windows->every_ns / (double)windows->length_ns);
}
