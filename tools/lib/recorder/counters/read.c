/* Reads each event's total from wherever it is kept, and notes why one is missing or scaled. */
#include "base/text.h"
#include "recorder/counters/state.h"

static const char *const method_names[] = {"perf_event", "proc", "switch-records", "probe-records",
                                           "perf_event"};

/* The kernel detaches counters in the middle of an exec that gains privilege, and says nothing.
 * They have then been on for microseconds, far less than the CPU time that the command used. */
static bool was_detached(const struct counters *counters, const struct reading *reading)
{
    struct recorder *recorder = counters->source.recorder;
    const struct run *run = recorder_result(recorder);
    return counters->phase == STOPPED && target_is_launched(recorder_target(recorder)->spec) &&
           reading->enabled_ns <= (run->user_ns + run->system_ns) / 50;
}

/* A group's clock runs from the switch to one of its threads, before its counters are put on. */
static bool missed_only_switches(const struct counters *counters, struct reading reading)
{
    return recorder_target(counters->source.recorder)->spec->cgroup &&
           reading_without_skew(reading).enabled_ns == reading.running_ns;
}

static void read_counter(const struct counters *counters, const struct slot *slot,
                         struct count *count)
{
    struct reading reading;
    bool on_pmu = counter_read(&slot->counter, &reading);
    /* With one kind of core, a short time may only mean that the command ran on the others. */
    if (on_pmu && slot->counter.kind_count != 1 && was_detached(counters, &reading)) {
        notes_add_on(notes_of(counters), "counts",
                     "Not counted: the kernel takes counters off a program that "
                     "is set-id or unreadable. Run cst with sudo.");
        return;
    }
    if (on_pmu && !reading.raw && counter_is_dead(slot->event)) {
        count->status = COUNT_UNSUPPORTED;
        notes_add_on(
            notes_of(counters), "counts",
            "Not counted: hardware counters that open here but always read 0, as under some "
            "hypervisors. Try -e task-clock,page-faults.");
        return;
    }
    if (on_pmu)
        count_set_reading(count, reading);
    if (counters->phase != STOPPED || count->status == COUNT_EXACT)
        return;
    if (count->status == COUNT_SCALED && missed_only_switches(counters, reading))
        notes_add_on(notes_of(counters), "counts",
                     "Scaled by under 0.5%%: hardware counters start a moment "
                     "after each switch into the cgroup.");
    else
        notes_add_on(
            notes_of(counters), "counts",
            "There were more events than counters, so they took turns. A scaled count is an "
            "estimate; a not-counted one never had a turn. Ask for fewer at once.");
}

static void read_usage(const struct counters *counters, struct count *count)
{
    if (counters->phase != OPENED)
        usage_tally_read(&counters->usage, recorder_target(counters->source.recorder), count,
                         notes_of(counters));
}

static void read_switch_records(const struct counters *counters, struct count *count)
{
    uint64_t lost = counters->tally.lost;
    switch_tally_read(&counters->tally, count);
    if (counters->phase == STOPPED && lost)
        notes_add_on(notes_of(counters), "counts",
                     "Lost: %s context-switch record%s. The counts taken from them are scaled up.",
                     with_commas(lost).text, plural(lost));
}

static void read_probe_records(const struct counters *counters, struct count *count)
{
    uint64_t lost = counters->probes.lost;
    probe_tally_read(&counters->probes, count);
    if (counters->phase == STOPPED && lost)
        notes_add_on(notes_of(counters), "counts",
                     "Lost: %s probe hit%s. The probes' counts are scaled up.",
                     with_commas(lost).text, plural(lost));
}

static struct count read_slot(const struct counters *counters, const struct slot *slot)
{
    struct count count = {
        .event = slot->event,
        .status = slot->refused ? slot->refusal : COUNT_NOT_COUNTED,
        .scope = counter_scope(&slot->counter, slot->event),
        .source = method_names[slot->method],
        .timed = slot->method == BY_COUNTER && !slot->refused,
    };
    if (slot->refused)
        return count;
    if (slot->method == BY_USAGE)
        read_usage(counters, &count);
    else if (slot->method == BY_SWITCH_RECORDS)
        read_switch_records(counters, &count);
    else if (slot->method == BY_PROBE_RECORDS)
        read_probe_records(counters, &count);
    else
        read_counter(counters, slot, &count);
    return count;
}

const struct count_list *counters_read(struct counters *counters)
{
    if ((counters->tally.stream || counters->probes.stream) && counters->phase == RUNNING)
        recorder_catch_up(counters->source.recorder);
    if (counters->phase == RUNNING)
        usage_tally_update(&counters->usage, recorder_target(counters->source.recorder));
    counters->totals.counts.count = 0;
    vector_each (slot, &counters->slots) {
        struct count count = read_slot(counters, slot);
        vector_push(&counters->totals.counts, count);
    }
    return &counters->totals;
}
