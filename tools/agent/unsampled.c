#include "agent/unsampled.h"

#include <sys/param.h>

#include "core/cpus.h"
#include "recorder/perf/stream.h"

void unsampled_time_read(struct unsampled_time *unsampled_time, bool watched)
{
    if (!unsampled_time->source)
        return;
    uint64_t count_ns = perf_stream_count(unsampled_time->source);
    if (watched)
        unsampled_time->owed_ns += (int64_t)(count_ns - unsampled_time->count_ns);
    unsampled_time->count_ns = count_ns;
}

void unsampled_time_pay(struct unsampled_time *unsampled_time, uint64_t samples)
{
    if (unsampled_time->source)
        unsampled_time->owed_ns -= (int64_t)(samples * unsampled_time->period_ns);
}

void unsampled_time_thread_ended(struct unsampled_time *unsampled_time)
{
    unsampled_time->allowance += cpus_online()->ids.count;
}

/* Living threads are part of the way to a sample too. The allowance leaves that time to them; if
 * some is booked all the same, their samples pay for it later, and the total stays right. */
uint64_t unsampled_time_settle(struct unsampled_time *unsampled_time, const char **label)
{
    *label = unsampled_time->kernel_hidden ? "[kernel or brief threads]" : "[brief threads]";
    if (unsampled_time->owed_ns <= 0)
        return 0;
    uint64_t periods = (uint64_t)unsampled_time->owed_ns / unsampled_time->period_ns;
    if (!unsampled_time->kernel_hidden)
        periods = MIN(periods, unsampled_time->allowance);
    unsampled_time->allowance -= MIN(periods, unsampled_time->allowance);
    unsampled_time_pay(unsampled_time, periods);
    return periods;
}
