#include "agent/unsampled.h"

#include <sys/param.h>

#include "core/cpus.h"
#include "recorder/perf/stream.h"

void shortfall_read(struct shortfall *shortfall, bool watched)
{
    if (!shortfall->source)
        return;
    uint64_t count_ns = perf_stream_count(shortfall->source);
    if (watched)
        shortfall->owed_ns += (int64_t)(count_ns - shortfall->count_ns);
    shortfall->count_ns = count_ns;
}

void shortfall_pay(struct shortfall *shortfall, uint64_t samples)
{
    if (shortfall->source)
        shortfall->owed_ns -= (int64_t)(samples * shortfall->period_ns);
}

void shortfall_thread_ended(struct shortfall *shortfall)
{
    shortfall->allowance += cpus_online()->ids.count;
}

/* Living threads are part of the way to a sample too. The allowance leaves that time to them; if
 * some is booked all the same, their samples pay for it later, and the total stays right. */
uint64_t shortfall_settle(struct shortfall *shortfall, const char **label)
{
    *label = shortfall->kernel_hidden ? "[kernel or brief threads]" : "[brief threads]";
    if (shortfall->owed_ns <= 0)
        return 0;
    uint64_t periods = (uint64_t)shortfall->owed_ns / shortfall->period_ns;
    if (!shortfall->kernel_hidden)
        periods = MIN(periods, shortfall->allowance);
    shortfall->allowance -= MIN(periods, shortfall->allowance);
    shortfall_pay(shortfall, periods);
    return periods;
}
