#include "agent/windows.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"

/* After a longer hold-up, such as SIGSTOP, making up for it would distort what follows. */
#define CARRIED_MAX_NS NS_PER_S

static void plan_next(struct windows *windows)
{
    uint64_t every_ns = windows->every_ns;
    if (windows->next_ns >= windows->cycle_end_ns - every_ns + windows->offset_ns) {
        windows->next_ns = windows->cycle_end_ns;
        windows->cycle_end_ns += every_ns;
        windows->offset_ns = 1 + (uint64_t)(erand48(windows->seed) * (double)(every_ns - 1));
        if (windows->offset_ns + windows->length_ns > every_ns) {
            windows->next_length_ns = windows->offset_ns + windows->length_ns - every_ns;
            return;
        }
    }
    windows->next_ns = windows->cycle_end_ns - every_ns + windows->offset_ns;
    windows->next_length_ns = MIN(windows->length_ns, every_ns - windows->offset_ns);
}

/* The first cycle is under way already, and what is past of it grants nothing. */
static void begin(struct windows *windows, uint64_t now_ns)
{
    windows->next_ns = windows->cycle_end_ns = now_ns - now_ns % windows->every_ns;
    for (plan_next(windows); windows->next_ns <= now_ns; plan_next(windows))
        windows->granted_ns +=
            (int64_t)(MAX(windows->next_ns + windows->next_length_ns, now_ns) - now_ns);
}

static void spend(struct windows *windows, uint64_t open_ns)
{
    windows->spent_ns += open_ns;
    windows->granted_ns -= (int64_t)open_ns;
    if (windows->granted_ns < 0)
        windows->overrun_ns += (uint64_t)-windows->granted_ns;
}

bool windows_are_blurred(const struct windows *windows)
{
    return windows->overrun_ns > windows->spent_ns / 5;
}

bool windows_open_at(struct windows *windows, uint64_t now_ns, uint64_t *until_ns)
{
    *until_ns = UINT64_MAX;
    if (windows->length_ns == windows->every_ns)
        return true;
    if (!windows->asked_ns)
        begin(windows, now_ns);
    else if (windows->granted_ns > 0)
        spend(windows, now_ns - windows->asked_ns);
    windows->asked_ns = now_ns;
    for (; windows->next_ns <= now_ns; plan_next(windows))
        windows->granted_ns += (int64_t)windows->next_length_ns;
    int64_t most_ns = (int64_t)(windows->length_ns + CARRIED_MAX_NS);
    windows->granted_ns = MIN(MAX(windows->granted_ns, -(int64_t)CARRIED_MAX_NS), most_ns);
    bool open = windows->granted_ns > 0;
    *until_ns = open ? now_ns + (uint64_t)windows->granted_ns : windows->next_ns;
    return open;
}

uint64_t windows_scale(const struct windows *windows, uint64_t seen_ns)
{
    if (!windows->every_ns)
        return seen_ns;
    return (uint64_t)((double)seen_ns * (double)windows->every_ns / (double)windows->length_ns);
}
