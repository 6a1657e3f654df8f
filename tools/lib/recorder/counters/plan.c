/* Chooses where each event's count comes from: its counter if that tells the truth, or else the
 * cheapest source that does. */
#include "core/perf.h"
#include "recorder/counters/state.h"
#include "recorder/perf/stream.h"

enum {
    SWITCH_RING_BYTES = 256 * 1024
};

static bool is_scheduler_count(const struct event *event)
{
    return event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) || is_migration_count(event);
}

static bool needs_stand_in(const struct event *event)
{
    return is_scheduler_count(event) && !event->scope_given && !perf_kernel_allowed() &&
           perf_user_allowed();
}

/* rusage costs nothing, but comes only once a command has ended, and has no migrations. */
static bool rusage_will_do(const struct target_spec *target, const struct counters_options *options)
{
    vector_each (event, &options->events->events)
        if (is_migration_count(event) && !event->scope_given && !options->migrations_optional)
            return false;
    return target_is_launched(target) && !target->duration_ns && !options->live;
}

static enum method method_with_perf(const struct event *event, const struct target_spec *target,
                                    bool by_rusage)
{
    if (event->probe && !event->unavailable)
        return BY_PROBE_RECORDS;
    /* A CPU's clock ticks while it idles too, and would always show every CPU as used. */
    if (event_is_clock(event) && target->all_cpus)
        return BY_USAGE;
    if (!needs_stand_in(event))
        return BY_COUNTER;
    if (!by_rusage)
        return BY_SWITCH_RECORDS;
    return is_migration_count(event) ? BY_COUNTER : BY_USAGE;
}

static enum method method_without_perf(const struct event *event, const struct target_spec *target,
                                       bool by_rusage, struct notes *notes)
{
    notes_add(notes, "Counted without perf_event: %s.",
              perf_user_allowed() ? "--source fallback was given" : perf_restriction());
    if (!usage_has_event(event, target))
        notes_add(notes, "Not counted: '%s', which only perf_event has.", event->name);
    else if (is_migration_count(event) && by_rusage)
        notes_add(notes, "Not seen: cpu-migrations. Name it with -e to have it read from /proc.");
    else
        return BY_USAGE;
    return BY_NOTHING;
}

static void add_switch_stream(struct counters *counters)
{
    struct recorder *recorder = counters->source.recorder;
    struct perf_stream_options stream = {.switches = true, .ring_bytes = SWITCH_RING_BYTES};
    counters->tally.stream = perf_stream_add(recorder, &stream);
    recorder_add_sink(recorder, switch_tally_add, &counters->tally);
}

void counters_plan(struct counters *counters, const struct target_spec *target,
                   const struct counters_options *options)
{
    bool with_perf = target_uses_perf(target), by_rusage = rusage_will_do(target, options);
    vector_each (event, &options->events->events) {
        enum method method =
            with_perf ? method_with_perf(event, target, by_rusage)
                      : method_without_perf(event, target, by_rusage, notes_of(counters));
        vector_push(&counters->slots, (struct slot){.event = event, .method = method});
        if (method == BY_SWITCH_RECORDS && !counters->tally.stream)
            add_switch_stream(counters);
        counters->usage.wanted |= method == BY_USAGE;
        counters->usage.poll.wants_threads |= method == BY_USAGE && is_scheduler_count(event);
    }
    counters->usage.polling = !by_rusage && !target->all_cpus;
    if (with_perf)
        probe_tally_attach(&counters->probes, counters->source.recorder, options->events);
}
