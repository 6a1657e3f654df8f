#include "annotate/pmu/evidence.h"

#include "annotate/pmu/tally.h"
#include "core/counter.h"
#include "core/perf.h"
#include "recorder/perf/stream.h"

enum {
    RING_BYTES = 512 * 1024 /* a sample without a stack takes about 50 */
};

struct pmu_evidence {
    struct stacks *stacks;
    struct source *source;
    struct pmu_tally tally;
    /* The tally's events in the same order, and then a stopwatch. */
    struct event_list list;
    VECTOR(uint64_t) periods;
};

static void take_record(const struct record *record, void *context)
{
    struct pmu_evidence *pmu = context;
    if (record->source != pmu->source)
        return;
    pmu->tally.throttled += record->kind == RECORD_THROTTLE;
    if (record->kind == RECORD_LOST)
        pmu->tally.lost += record->lost.count;
    if (record->kind != RECORD_SAMPLE)
        return;
    enum unwind_end end;
    /* Even an event of user mode can skid into the kernel. */
    stack_id stack =
        record->sample.in_kernel ? EMPTY_STACK : stacks_intern(pmu->stacks, record, &end);
    pmu_tally_add(&pmu->tally.events.items[record->sample.event - pmu->list.events.items],
                  stacks_table(pmu->stacks), stack, record->sample.exact_ip);
}

static void add_event(struct pmu_evidence *pmu, const char *name, struct perf_event_attr attr)
{
    vector_push(&pmu->list.events,
                (struct event){.name = xstrdup(name), .attr = attr, .scope_given = true});
    vector_push(&pmu->periods, attr.sample_period);
}

/* An event that is opened for each CPU is "enabled" even while its thread runs on another, so the
 * usual enabled/running would mistake that for multiplexing. A dummy event never fires and never
 * waits for a counter: its running time is the target's time on that CPU. */
static void add_stopwatch(struct pmu_evidence *pmu)
{
    add_event(pmu, "dummy",
              (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .sample_period = UINT32_MAX,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1});
}

/* Returns why there are none, or NULL. */
static const char *find_events(struct recorder *recorder, struct pmu_choices *choices)
{
    if (!target_uses_perf(recorder_target(recorder)->spec))
        return perf_user_allowed() ? "--source leaves perf_event out" : perf_restriction();
    pmu_choose(choices, core_kinds(), pmu_event_opens);
    if (!choices->all.count)
        return "this machine offers no PMU that can sample";
    struct event cycles = {.attr = {.config = PERF_COUNT_HW_CPU_CYCLES}};
    return counter_is_dead(&cycles) ? "this machine's PMU opens, but never counts" : NULL;
}

struct pmu_evidence *pmu_evidence_new(struct recorder *recorder, struct stacks *stacks)
{
    struct pmu_choices choices = {0};
    const char *obstacle = find_events(recorder, &choices);
    if (obstacle) {
        notes_add(recorder_notes(recorder), "Not measured: cycles and misses (%s).", obstacle);
        vector_free(&choices.all);
        return NULL;
    }
    struct pmu_evidence *pmu = xcalloc(1, sizeof *pmu);
    pmu->stacks = stacks;
    vector_each (choice, &choices.all) {
        vector_push(&pmu->tally.events, (struct tallied_event){.choice = *choice});
        add_event(pmu, choice->name, choice->attr);
    }
    vector_free(&choices.all);
    add_stopwatch(pmu);
    struct perf_stream_options stream = {.events = pmu->list.events.items,
                                         .event_count = pmu->list.events.count,
                                         .period = UINT32_MAX,
                                         .periods = pmu->periods.items,
                                         .timed = true,
                                         .by_core_kind = true,
                                         .ring_bytes = RING_BYTES};
    pmu->source = perf_stream_add(recorder, &stream);
    recorder_add_sink(recorder, take_record, pmu);
    return pmu;
}

void pmu_evidence_free(struct pmu_evidence *pmu)
{
    if (!pmu)
        return;
    pmu_tally_free(&pmu->tally);
    event_list_free(&pmu->list);
    vector_free(&pmu->periods);
    free(pmu);
}

void pmu_evidence_finish(struct pmu_evidence *pmu, struct notes *notes)
{
    if (!pmu)
        return;
    const struct event *events = pmu->list.events.items;
    const struct event *stopwatch = &events[pmu->tally.events.count];
    for (size_t i = 0; i < pmu->tally.events.count; i++) {
        struct tallied_event *event = &pmu->tally.events.items[i];
        const struct core_kind *kind = event->choice.kind;
        struct stream_total total = perf_stream_total(pmu->source, &events[i], kind);
        event->counted = total.count;
        event->running_ns = total.running_ns;
        event->target_ns = perf_stream_total(pmu->source, stopwatch, kind).running_ns;
    }
    pmu_tally_describe(&pmu->tally, notes);
}

bool pmu_evidence_has_cycles(const struct pmu_evidence *pmu)
{
    return pmu && pmu_tally_has(&pmu->tally, ROLE_CYCLES);
}

bool pmu_evidence_is_enough(const struct pmu_evidence *pmu)
{
    return pmu && pmu_tally_has(&pmu->tally, ROLE_INSTRUCTIONS) &&
           pmu_tally_has(&pmu->tally, ROLE_FIRST_LEVEL_MISSES) &&
           pmu_tally_has(&pmu->tally, ROLE_LAST_LEVEL_MISSES) &&
           pmu_tally_has(&pmu->tally, ROLE_MISPREDICTIONS);
}

void pmu_evidence_count(const struct pmu_evidence *pmu, const struct listing *listing,
                        struct count_evidence *evidence)
{
    if (pmu)
        pmu_tally_count(&pmu->tally, listing, evidence);
}
