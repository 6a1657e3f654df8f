/* Ratios between counts. Two counts are divided only if they cover the same processor modes:
 * user-mode cycles over all of the CPU time would be no clock rate. */
#include "base/clock.h"
#include "models/count/counts.h"

struct event_id {
    uint32_t type;
    uint64_t config;
};

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

static const struct ratio {
    struct event_id dividend, divisor;
    const char *name, *unit;
    double factor;
} ratios[] = {
    {{HARDWARE(INSTRUCTIONS)},
     {HARDWARE(CPU_CYCLES)},
     "instructions_per_cycle",
     "instructions per cycle",
     1},
    {{HARDWARE(CPU_CYCLES)}, {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK}, "ghz", "GHz", 1},
    {{HARDWARE(BRANCH_MISSES)},
     {HARDWARE(BRANCH_INSTRUCTIONS)},
     "miss_percent",
     "% of branches",
     100},
    {{HARDWARE(CACHE_MISSES)},
     {HARDWARE(CACHE_REFERENCES)},
     "miss_percent",
     "% of references",
     100},
    {{HARDWARE(STALLED_CYCLES_FRONTEND)},
     {HARDWARE(CPU_CYCLES)},
     "stalled_percent",
     "% of cycles",
     100},
    {{HARDWARE(STALLED_CYCLES_BACKEND)},
     {HARDWARE(CPU_CYCLES)},
     "stalled_percent",
     "% of cycles",
     100},
};

static bool is_event(const struct count *count, struct event_id id)
{
    return count->event->attr.type == id.type && count->event->attr.config == id.config;
}

/* A member of the same group is the better divisor, since it ran at the very same times. */
static const struct count *find_divisor(const struct counts *counts, const struct count *dividend,
                                        struct event_id id)
{
    const struct count *best = NULL;
    vector_each (row, &counts->rows) {
        const struct count *count = &row->count;
        if (is_event(count, id) && count->scope == dividend->scope && count_has_value(count) &&
            (!best || count->event->group == dividend->event->group))
            best = count;
    }
    return best;
}

static bool apply(const struct counts *counts, const struct count *count, const struct ratio *ratio,
                  struct derived *derived)
{
    const struct count *divisor = find_divisor(counts, count, ratio->divisor);
    if (!divisor || !divisor->value)
        return false;
    double value = ratio->factor * (double)count->value / (double)divisor->value;
    *derived = (struct derived){ratio->name, ratio->unit, value};
    return true;
}

static bool derive_from_pair(const struct counts *counts, const struct count *count,
                             struct derived *derived)
{
    for (size_t i = 0; i < ARRAY_LENGTH(ratios); i++)
        if (is_event(count, ratios[i].dividend))
            return apply(counts, count, &ratios[i], derived);

    const struct perf_event_attr *attr = &count->event->attr;
    uint64_t miss_bit = (uint64_t)PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
    struct ratio cache_misses = {.divisor = {PERF_TYPE_HW_CACHE, attr->config & ~miss_bit},
                                 .name = "miss_percent",
                                 .unit = "% of accesses",
                                 .factor = 100};
    return attr->type == PERF_TYPE_HW_CACHE && (attr->config & miss_bit) &&
           apply(counts, count, &cache_misses, derived);
}

bool counts_derive(const struct counts *counts, const struct count_row *row,
                   struct derived *derived)
{
    const struct count *count = &row->count;
    if (!count_has_value(count))
        return false;
    if (derive_from_pair(counts, count, derived))
        return true;
    uint64_t elapsed_ns = count_series_mean(&counts->elapsed_ns);
    if (!elapsed_ns)
        return false;
    double per_ns = (double)count->value / (double)elapsed_ns;
    if (event_is_clock(count->event))
        *derived = (struct derived){"cpus_used", "CPUs used", per_ns};
    else
        *derived = (struct derived){"per_second", "per second", per_ns * NS_PER_S};
    return true;
}
