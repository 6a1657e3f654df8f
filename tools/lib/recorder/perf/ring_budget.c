#include "recorder/perf/ring_budget.h"

#include <linux/capability.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/proc.h"
#include "core/cpus.h"

enum {
    SMALLEST_SHARE = 32 * 1024
};

static bool may_lock_any_amount(void)
{
    long paranoid = 2;
    file_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoid);
    bool capable = proc_own_capabilities("CapEff:") >> CAP_IPC_LOCK & 1;
    return (capable && !proc_in_user_namespace()) || paranoid < 0;
}

size_t ring_allowance(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY ||
        may_lock_any_amount())
        return SIZE_MAX;
    long free_kb = 516;
    file_read_number("/proc/sys/kernel/perf_event_mlock_kb", &free_kb);
    return (size_t)free_kb * 1024 + limit.rlim_cur / cpus_online()->ids.count;
}

/* Halving where this is largest leaves sizes in proportion to the square roots of the wishes: a
 * stream of stacks still gets most, and a stream of switches is not starved. */
static double surplus(const struct source *source)
{
    return (double)source->ring_bytes * (double)source->ring_bytes /
           (double)source->ring_bytes_wanted;
}

/* A ring's size is a power of two, and all of it is locked. */
static size_t ring_size_for(size_t bytes)
{
    size_t size = bytes != 0;
    while (size < bytes)
        size *= 2;
    return size;
}

static size_t locked_for(size_t ring_bytes)
{
    return ring_bytes ? ring_bytes + getpagesize() : 0;
}

void ring_budget_share(struct source *const *sources, size_t count, size_t allowance)
{
    for (size_t i = 0; i < count; i++)
        sources[i]->ring_bytes = ring_size_for(sources[i]->ring_bytes_wanted);
    for (;;) {
        struct source *largest = NULL;
        size_t total = 0;
        for (size_t i = 0; i < count; i++) {
            struct source *source = sources[i];
            total += locked_for(source->ring_bytes);
            if (source->ring_bytes > SMALLEST_SHARE &&
                (!largest || surplus(source) > surplus(largest)))
                largest = source;
        }
        if (total <= allowance || !largest)
            return;
        largest->ring_bytes /= 2;
    }
}
