/* Routes the records of a trace: through spans and stalls, into entries, and on to the listeners.
 */
#include "models/trace/entry_fields.h"
#include "models/trace/timeline_state.h"
#include "recorder/procfs/switches.h"

const char *entry_kind_name(enum entry_kind kind)
{
    static const char *const names[ENTRY_KIND_COUNT] = {
        [ENTRY_SWITCH] = "cst:switch", [ENTRY_MARK] = "cst:mark",
        [ENTRY_SPAN] = "cst:span",     [ENTRY_REQUEST] = "cst:request",
        [ENTRY_STALL] = "stall",       [ENTRY_LOST] = "lost",
        [ENTRY_CALL] = "call"};
    return names[kind];
}

enum stall_state timeline_switch_state(const struct record *record)
{
    if (!record->context_switch.out)
        return STALL_RUNNING;
    return record->context_switch.preempted ? STALL_RUNNABLE : STALL_BLOCKED;
}

void timeline_deliver(struct timeline *timeline, struct timeline_entry *entry,
                      const struct filter *filter)
{
    if (!entry->event)
        entry->event = entry_kind_name(entry->kind);
    if (entry->kind == ENTRY_SWITCH || (entry->kind == ENTRY_STALL && entry->stall.wait))
        entry->resolution_ns = switches_resolution_ns(timeline->switches);
    if (entry->tid > 0)
        entry->comm = recorder_thread_name(timeline->recorder, entry->tid);
    if (filter && !filter_matches(filter, entry_field, entry)) {
        timeline->totals.filtered_out++;
        return;
    }
    if (entry->stack != EMPTY_STACK)
        stacks_name(timeline->stacks, entry->stack);
    entry->table = timeline->stacks ? stacks_table(timeline->stacks) : NULL;
    timeline->totals.entries[entry->kind]++;
    vector_each (listener, &timeline->listeners)
        listener->function(entry, listener->context);
}

struct timeline_entry timeline_entry_of(enum entry_kind kind, const struct record *record)
{
    return (struct timeline_entry){.kind = kind,
                                   .time_ns = record->time_ns,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .cpu = record->cpu,
                                   .record = record};
}

void timeline_route_stall(const struct stall *stall, void *context)
{
    struct timeline *timeline = context;
    struct timeline_entry entry = {.kind = ENTRY_STALL,
                                   .time_ns = stall->start_ns,
                                   .pid = stall->pid,
                                   .tid = stall->tid,
                                   .cpu = stall->cpu,
                                   .context = spans_context(&timeline->spans, stall->tid),
                                   .stall = *stall};
    if (!stall->wait)
        entry.stack = waits_running_stack(timeline->waits, stall->tid, stall->start_ns);
    else if (stall->wait->detail)
        entry.stack = stall->wait->detail->stack;
    timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static void on_switch(struct timeline *timeline, const struct record *record)
{
    if (timeline->options.switches) {
        struct timeline_entry entry = timeline_entry_of(ENTRY_SWITCH, record);
        timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
    }
}

static void on_gap(struct timeline *timeline, const struct record *record)
{
    if (record->source == timeline->switches) {
        stalls_add(&timeline->stalls, record);
    } else if (record->source == timeline->marks) {
        stalls_add_mark_gap(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    } else {
        pairs_add(&timeline->pairs, record);
    }
}

static void on_lost(struct timeline *timeline, const struct record *record)
{
    struct timeline_entry entry = timeline_entry_of(ENTRY_LOST, record);
    entry.lost.count = record->lost.count;
    entry.lost.what = record->source == timeline->events     ? "events"
                      : record->source == timeline->switches ? "switches"
                                                             : "marks";
    timeline->totals.lost += record->lost.count;
    timeline_deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

void timeline_route_record(const struct record *record, void *context)
{
    struct timeline *timeline = context;
    const struct source *source = record->source;
    if (record->kind == RECORD_EXIT || record->kind == RECORD_COMM)
        pairs_add(&timeline->pairs, record);
    if (record->kind == RECORD_EXIT) {
        stalls_add(&timeline->stalls, record);
        spans_add(&timeline->spans, record);
    }
    if (!source ||
        (source != timeline->events && source != timeline->switches && source != timeline->marks))
        return;

    if (record->kind == RECORD_SAMPLE)
        timeline_events_add(timeline, record);
    else if (record->kind == RECORD_SWITCH)
        on_switch(timeline, record);
    else if (record->kind == RECORD_MARK)
        timeline_marks_add(timeline, record);
    else if (record->kind == RECORD_GAP)
        on_gap(timeline, record);
    else if (record->kind == RECORD_LOST)
        on_lost(timeline, record);
}

/* Polling learns from the kernel's counts how many switches it did not see. */
void timeline_route_missed_switches(struct timeline *timeline)
{
    struct record missed = {.kind = RECORD_LOST,
                            .pid = -1,
                            .tid = -1,
                            .cpu = -1,
                            .time_ns = recorder_result(timeline->recorder)->end_ns,
                            .source = timeline->switches,
                            .lost.count = switches_missed(timeline->switches)};
    if (timeline->options.switches && missed.lost.count)
        on_lost(timeline, &missed);
}
