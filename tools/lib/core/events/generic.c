#include "core/events/generic.h"

#include <stdio.h>
#include <string.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
};

enum {
    LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

static const struct {
    const char *name;
    unsigned operations; /* those that make sense for it */
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", LOADS | PREFETCHES},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", LOADS | STORES | PREFETCHES},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", LOADS},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", LOADS},
    [PERF_COUNT_HW_CACHE_NODE] = {"node", LOADS | STORES | PREFETCHES},
};

/* By operation, then by result: access or miss. */
static const char *const cache_outcomes[3][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

/* Visits every event until `visit` returns true, and returns whether it did. */
static bool each_event(bool (*visit)(const struct generic_event *, void *), void *context)
{
    for (size_t i = 0; i < ARRAY_LENGTH(generic_events); i++)
        if (visit(&generic_events[i], context))
            return true;
    for (uint64_t cache = 0; cache < ARRAY_LENGTH(caches); cache++) {
        for (uint64_t outcome = 0; outcome < 2 * ARRAY_LENGTH(cache_outcomes); outcome++) {
            uint64_t operation = outcome / 2, result = outcome % 2;
            if (!(caches[cache].operations & 1U << operation))
                continue;
            char name[64];
            snprintf(name, sizeof name, "%s-%s", caches[cache].name,
                     cache_outcomes[operation][result]);
            struct generic_event event = {name, NULL, PERF_TYPE_HW_CACHE,
                                          cache | operation << 8 | result << 16};
            if (visit(&event, context))
                return true;
        }
    }
    return false;
}

struct search {
    const char *name;
    struct perf_event_attr *attr;
};

static bool take_if_named(const struct generic_event *event, void *context)
{
    const struct search *search = context;
    if (strcasecmp(event->name, search->name) != 0 &&
        (!event->alias || strcasecmp(event->alias, search->name) != 0))
        return false;
    search->attr->type = event->type;
    search->attr->config = event->config;
    return true;
}

bool event_generic_find(const char *name, struct perf_event_attr *attr)
{
    return each_event(take_if_named, &(struct search){name, attr});
}

struct listing {
    uint32_t type;
    event_name_visitor *visit;
    void *context;
};

static bool list_if_of_type(const struct generic_event *event, void *context)
{
    const struct listing *listing = context;
    if (event->type == listing->type)
        listing->visit(event->name, listing->context);
    return false;
}

void event_generic_names(uint32_t type, event_name_visitor *visit, void *context)
{
    each_event(list_if_of_type, &(struct listing){type, visit, context});
}

static bool consider(const struct generic_event *event, void *suggestions)
{
    suggestions_consider(suggestions, event->name, event->name);
    if (event->alias)
        suggestions_consider(suggestions, event->alias, event->name);
    return false;
}

void event_generic_suggest(struct suggestions *suggestions)
{
    each_event(consider, suggestions);
}
