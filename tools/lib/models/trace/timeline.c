/* Turns records into entries: first the kernel's events, then marks, then stalls and switches. The
 * sources are added at the end of the file. */
#include "models/trace/timeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "core/tracepoints/syscalls.h"
#include "core/uprobes/probe.h"
#include "models/trace/entry_fields.h"
#include "models/trace/pairs.h"
#include "recorder/marks/source.h"
#include "recorder/process_widths.h"
#include "recorder/procfs/switches.h"

enum {
    SHORTEST_POLLED_STALL_NS = 50 * NS_PER_MS,
    DETAILED_WAIT_NS = 20 * NS_PER_MS, /* where no stall threshold says */
};

struct listener {
    timeline_listener *function;
    void *context;
};

/* What is worked out once for each of options.events. */
struct event_plan {
    struct event_use use;
    struct trace_fields *fields; /* NULL unless it is a tracepoint */
    enum pair_family family;     /* PAIR_NONE unless both ends are traced */
    bool is_return;
    const struct event *entry_event;
};

struct timeline {
    struct recorder *recorder;
    struct timeline_options options;
    const struct source *events, *switches, *marks; /* each NULL unless it is needed */
    struct stacks *stacks;                          /* likewise */
    struct waits *waits;
    struct event_plan *plans;
    struct idmap syscalls; /* by number: the name and arguments of each that was seen */
    struct process_widths widths;
    struct pair_tracker pairs;
    struct span_tracker spans;
    struct stall_finder stalls;
    struct timeline_totals totals;
    VECTOR(struct listener) listeners;
};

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

/* Completes the entry, and gives it to the listeners if it passes `filter`, which may be NULL. */
static void deliver(struct timeline *timeline, struct timeline_entry *entry,
                    const struct filter *filter)
{
    if (!entry->event)
        entry->event = entry_kind_name(entry->kind);
    if (entry->kind == ENTRY_SWITCH)
        entry->resolution_ns = switches_resolution_ns(timeline->switches);
    if (entry->kind == ENTRY_STALL && entry->stall.wait)
        entry->resolution_ns = switches_resolution_between(
            timeline->switches, entry->time_ns, entry->time_ns + entry->stall.duration_ns);
    if (entry->tid > 0)
        entry->comm = recorder_thread_name(timeline->recorder, entry->tid);
    if (filter && !filter_matches(filter, entry_field, entry)) {
        timeline->totals.filtered_out++;
        return;
    }
    if (entry->stack != EMPTY_STACK)
        stacks_name(timeline->stacks, entry->stack);
    if (entry->kind == ENTRY_STALL &&
        !(timeline->options.hides_idle_causes && stall_is_idle(&entry->stall)))
        waits_name_causes(timeline->waits, entry->stall.wait);
    entry->table = timeline->stacks ? stacks_table(timeline->stacks) : NULL;
    timeline->totals.entries[entry->kind]++;
    vector_each (listener, &timeline->listeners)
        listener->function(entry, listener->context);
}

static struct timeline_entry entry_of(enum entry_kind kind, const struct record *record)
{
    return (struct timeline_entry){.kind = kind,
                                   .time_ns = record->time_ns,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .cpu = record->cpu,
                                   .record = record};
}

/* Every tracepoint of a system call has its number here, after the fields that all events share. */
enum {
    SYSCALL_NUMBER_OFFSET = 8
};

struct syscall {
    char name[32];
    struct trace_fields *arguments; /* by name, for the payload of raw_syscalls; or NULL */
};

static void take_arguments(const struct tracepoint *tracepoint, void *context)
{
    ((struct syscall *)context)->arguments = trace_fields_for_raw_call(tracepoint);
}

static const struct syscall *syscall_of(struct timeline *timeline, struct call_end end)
{
    /* A program can ask for any number, so those beyond the table share one name. */
    int64_t number =
        end.key >= 0 && end.key < SYSCALL_NUMBER_LIMIT ? end.key : SYSCALL_NUMBER_LIMIT;
    struct syscall *call = idmap_ensure(&timeline->syscalls, (uint64_t)number, sizeof *call);
    if (call->name[0])
        return call;
    const char *name = syscall_name(number);
    if (!name) {
        snprintf(call->name, sizeof call->name, "syscall_%" PRId64, number % SYSCALL_32_BIT);
        if (number == SYSCALL_NUMBER_LIMIT)
            snprintf(call->name, sizeof call->name, "syscall_unknown");
        return call;
    }
    snprintf(call->name, sizeof call->name, "%s", name);
    if (end.family == PAIR_RAW_SYSCALL && syscall_has_native_arguments(number)) {
        char *pattern = xasprintf("syscalls:sys_enter_%s", syscall_tracepoint_stem(name));
        struct error unnamed; /* then its arguments are shown as six numbers */
        tracepoint_match(pattern, take_arguments, call, &unnamed);
        free(pattern);
    }
    return call;
}

static const struct event_plan *plan_of(const struct timeline *timeline, const struct event *event)
{
    return &timeline->plans[event - timeline->options.events];
}

/* The function has left, but the call goes on in another function. */
static bool is_tail_call(const struct record *record)
{
    return record->sample.event->probe && probe_site_of(record)->exit == EXIT_TAIL_CALL;
}

/* Either `open` or `returned` is NULL if that end was not seen. */
static void deliver_call(struct timeline *timeline, struct call_end end,
                         const struct open_call *open, const struct record *returned)
{
    const struct event_plan *plan = plan_of(timeline, end.entry_event);
    if (!plan->use.as_call)
        return;
    struct timeline_entry entry = entry_of(ENTRY_CALL, open ? &open->record : returned);
    struct paired_call *call = &entry.call;
    *call = (struct paired_call){.is_function = end.family == PAIR_FUNCTION};
    const struct syscall *syscall = call->is_function ? NULL : syscall_of(timeline, end);
    call->name = syscall ? syscall->name : end.entry_event->probe->name;
    entry.event = syscall ? "syscall" : "function";
    if (open) {
        bool is_raw = end.family == PAIR_RAW_SYSCALL && syscall && syscall->arguments;
        call->arguments = payload_of(&open->record, is_raw ? syscall->arguments : plan->fields);
        call->depth = open->depth;
        entry.stack = open->end.stack;
    }
    if (returned)
        call->result = payload_of(returned, plan_of(timeline, returned->sample.event)->fields);
    call->duration_known = open && returned && !is_tail_call(returned);
    if (open && returned && call->duration_known)
        call->duration_ns = returned->time_ns - open->record.time_ns;
    deliver(timeline, &entry, plan->use.call_filter);
}

static void on_abandoned(const struct open_call *call, void *context)
{
    deliver_call(context, call->end, call, NULL);
}

static int64_t key_of(const struct timeline *timeline, const struct event_plan *plan,
                      const struct record *record)
{
    if (plan->family != PAIR_FUNCTION) {
        int32_t number = -1;
        if (record->sample.payload_size >= SYSCALL_NUMBER_OFFSET + sizeof number)
            memcpy(&number, (const char *)record->sample.payload + SYSCALL_NUMBER_OFFSET,
                   sizeof number);
        return syscall_number(number, process_widths_is_32_bit(&timeline->widths, record->pid));
    }
    const struct registers *registers = record->sample.stack.registers;
    uint64_t pointer = registers ? registers->value[REGISTER_SP] : 0;
#ifdef __x86_64__ /* `ret` has taken the return address off the stack */
    pointer -= registers && probe_site_of(record)->exit == EXIT_TRAMPOLINE ? sizeof pointer : 0;
#endif
    return (int64_t)pointer;
}

/* fork returns twice, and is one call. */
static bool is_new_child(struct call_end end, const struct event_plan *plan,
                         const struct record *record)
{
    const char *name = end.family == PAIR_FUNCTION ? NULL : syscall_name(end.key);
    return name && (strstr(name, "fork") || strstr(name, "clone")) &&
           payload_field(payload_of(record, plan->fields), "ret").number == 0;
}

/* Whether a hit of a return probe ends the call. It does not if the call goes on in a function that
 * is probed too, or if that function was called by another. */
static bool ends_call(struct timeline *timeline, const struct event_plan *plan,
                      const struct record *record)
{
    const struct probe_site *site = probe_site_of(record);
    if (!site->in_callee && site->exit != EXIT_FOLLOWED_CALL)
        return true;
    struct call_end end = {plan->family, plan->entry_event, .key = key_of(timeline, plan, record)};
    struct open_call *call = pairs_find(&timeline->pairs, record->tid, end);
    if (call && site->exit == EXIT_CALLEE_ENTRY) {
        /* With no jump before it, this is a new call, and an exception has ended the old one. */
        call->tail = call->tail == TAIL_JUMPED ? TAIL_IN_CALLEE : TAIL_NONE;
        return false;
    }
    if (!call || (site->in_callee && call->tail != TAIL_IN_CALLEE))
        return false;
    if (site->exit == EXIT_FOLLOWED_CALL)
        call->tail = TAIL_JUMPED;
    return site->exit != EXIT_FOLLOWED_CALL;
}

static void pair(struct timeline *timeline, const struct event_plan *plan,
                 struct timeline_entry *entry)
{
    const struct record *record = entry->record;
    struct call_end end = {plan->family, plan->entry_event, key_of(timeline, plan, record),
                           entry->stack};
    if (!plan->is_return) {
        pairs_enter(&timeline->pairs, record, end);
        return;
    }
    const struct open_call *open = pairs_return(&timeline->pairs, record, end);
    entry->since_entry.paired = true;
    entry->since_entry.known = open && !is_tail_call(record);
    if (open && entry->since_entry.known)
        entry->since_entry.duration_ns = record->time_ns - open->record.time_ns;
    if (open || !is_new_child(end, plan, record))
        deliver_call(timeline, open ? open->end : end, open, record);
}

static void on_event(struct timeline *timeline, const struct record *record)
{
    const struct event_plan *plan = plan_of(timeline, record->sample.event);
    if (plan->family == PAIR_FUNCTION && plan->is_return && !ends_call(timeline, plan, record))
        return;
    struct timeline_entry entry = entry_of(ENTRY_EVENT, record);
    entry.event = record->sample.event->name;
    entry.fields = plan->fields;
    enum unwind_end end;
    if (timeline->options.event_stacks && (plan->use.shown || !plan->is_return))
        entry.stack = stacks_intern(timeline->stacks, record, &end);
    if (plan->family != PAIR_NONE)
        pair(timeline, plan, &entry);
    if (plan->use.shown)
        deliver(timeline, &entry, plan->use.filter);
}

static void plan_events(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    timeline->pairs = (struct pair_tracker){.abandoned = on_abandoned, .context = timeline};
    timeline->plans = xcalloc(options->event_count + 1, sizeof *timeline->plans);
    for (size_t i = 0; i < options->event_count; i++) {
        const struct event *event = &options->events[i];
        const struct event *partner = pair_partner(options->events, options->event_count, i);
        struct pair_role role = pair_role_of(event);
        timeline->plans[i] = (struct event_plan){
            .use = options->uses ? options->uses[i] : (struct event_use){.shown = true},
            .fields = event->tracepoint ? trace_fields_new(event->tracepoint) : NULL,
            .family = partner ? role.family : PAIR_NONE,
            .is_return = role.is_return,
            .entry_event = role.is_return ? partner : event};
    }
}

static void free_event_plans(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->options.event_count; i++)
        trace_fields_free(timeline->plans[i].fields);
    free(timeline->plans);
    idmap_each (slot, &timeline->syscalls)
        trace_fields_free(((struct syscall *)slot->value)->arguments);
    idmap_free(&timeline->syscalls, free);
    process_widths_free(&timeline->widths);
    pairs_free(&timeline->pairs);
}

/* Whether the thread, which is at `before`, is in a span or a request after this mark. */
static bool is_inside_after(struct span_context before, enum mark_kind kind)
{
    if (kind == MARK_SPAN_END)
        return before.in_request || before.depth > 1;
    return kind != MARK_REQUEST_END || before.depth > 0;
}

static void on_boundary(struct timeline *timeline, const struct record *record)
{
    enum mark_kind kind = record->mark.kind;
    bool is_span = kind == MARK_SPAN_BEGIN || kind == MARK_SPAN_END;
    struct timeline_entry entry = entry_of(is_span ? ENTRY_SPAN : ENTRY_REQUEST, record);
    entry.context = spans_context(&timeline->spans, record->tid);
    if (timeline->options.stall_threshold_ns)
        stalls_add_boundary(&timeline->stalls, record, is_inside_after(entry.context, kind));
    if (!(is_span ? timeline->options.spans : timeline->options.requests))
        return;

    uint64_t start_ns;
    if (kind == MARK_SPAN_BEGIN) {
        entry.context.span = record->mark.name;
        entry.context.depth++;
    } else if (kind == MARK_REQUEST_BEGIN) {
        entry.context.in_request = true;
        entry.context.request = (struct request_id){record->mark.id_high, record->mark.id_low};
    } else {
        entry.boundary.end = true;
        entry.boundary.duration_known = spans_began(&timeline->spans, record, &start_ns);
        if (entry.boundary.duration_known)
            entry.boundary.duration_ns = record->time_ns - start_ns;
    }
    deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static void on_mark(struct timeline *timeline, const struct record *record)
{
    timeline->totals.marks_read++;
    if (record->mark.kind != MARK_POINT) {
        on_boundary(timeline, record);
        spans_add(&timeline->spans, record);
    } else if (timeline->options.marks) {
        struct timeline_entry entry = entry_of(ENTRY_MARK, record);
        entry.context = spans_context(&timeline->spans, record->tid);
        deliver(timeline, &entry, timeline->options.filters[entry.kind]);
    }
}

static void on_stall(const struct stall *stall, void *context)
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
    deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static void on_switch(struct timeline *timeline, const struct record *record)
{
    if (timeline->options.switches) {
        struct timeline_entry entry = entry_of(ENTRY_SWITCH, record);
        deliver(timeline, &entry, timeline->options.filters[entry.kind]);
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
    struct timeline_entry entry = entry_of(ENTRY_LOST, record);
    entry.lost.count = record->lost.count;
    entry.lost.what = record->source == timeline->events     ? "events"
                      : record->source == timeline->switches ? "switches"
                                                             : "marks";
    timeline->totals.lost += record->lost.count;
    deliver(timeline, &entry, timeline->options.filters[entry.kind]);
}

static bool has_event(const struct timeline *timeline, const char *prefix)
{
    for (size_t i = 0; i < timeline->options.event_count; i++)
        if (has_prefix(timeline->options.events[i].name, prefix))
            return true;
    return false;
}

static void on_record(const struct record *record, void *context)
{
    struct timeline *timeline = context;
    const struct source *source = record->source;
    process_widths_observe(&timeline->widths, record);
    if (record->kind == RECORD_MAP && process_widths_is_32_bit(&timeline->widths, record->pid) &&
        has_event(timeline, "syscalls:"))
        notes_add(recorder_notes(timeline->recorder),
                  "Not seen: the system calls of 32-bit programs, which the kernel's tracepoints "
                  "for single calls leave out. `--syscalls` without a list shows them.");
    if (record->kind == RECORD_EXIT || record->kind == RECORD_COMM) {
        pairs_add(&timeline->pairs, record);
        spans_add(&timeline->spans, record);
    }
    if (record->kind == RECORD_EXIT)
        stalls_add(&timeline->stalls, record);
    if (!source ||
        (source != timeline->events && source != timeline->switches && source != timeline->marks))
        return;

    if (record->kind == RECORD_SAMPLE)
        on_event(timeline, record);
    else if (record->kind == RECORD_SWITCH)
        on_switch(timeline, record);
    else if (record->kind == RECORD_MARK)
        on_mark(timeline, record);
    else if (record->kind == RECORD_GAP)
        on_gap(timeline, record);
    else if (record->kind == RECORD_LOST)
        on_lost(timeline, record);
}

/* Polling learns from the kernel's counts how many switches it did not see. */
static void add_missed_switches(struct timeline *timeline)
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

static void on_start(void *context)
{
    struct timeline *timeline = context;
    spans_free(&timeline->spans);
    timeline->spans.requests.tasks_polled =
        !target_uses_perf(recorder_target(timeline->recorder)->spec);
    stalls_free(&timeline->stalls);
    pairs_free(&timeline->pairs);
    timeline->totals = (struct timeline_totals){0};
    timeline->stalls.start_ns = recorder_now_ns(timeline->recorder);
}

static void add_waits(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct waits_options wanted = {.sure_ns = options->stall_threshold_ns ?: DETAILED_WAIT_NS,
                                   .running_stacks = true,
                                   .wakers = true};
    timeline->waits = options->waits ?: waits_attach(timeline->recorder, timeline->stacks, &wanted);
    timeline->switches = waits_switches(timeline->waits);
    if (!options->stall_threshold_ns)
        return;
    if (options->may_poll && options->stall_threshold_ns >= SHORTEST_POLLED_STALL_NS &&
        !options->switches && !options->all_waits)
        switches_allow_polling(timeline->recorder, timeline->switches);
    waits_add_listener(timeline->waits, stalls_add_wait, &timeline->stalls);
    waits_set_goroutine_listener(timeline->waits, stalls_add_wait, &timeline->stalls);
}

static void add_sources(struct timeline *timeline)
{
    const struct timeline_options *options = &timeline->options;
    struct recorder *recorder = timeline->recorder;
    recorder_follow_tasks(recorder,
                          has_event(timeline, "syscalls:") || has_event(timeline, "raw_syscalls:"));
    if (options->stall_threshold_ns || options->all_waits || options->event_stacks)
        timeline->stacks = options->stacks ?: stacks_new(recorder);
    if (timeline->stacks && !options->stacks)
        stacks_name_kernel_on_demand(timeline->stacks, true);
    if (options->stall_threshold_ns || options->all_waits)
        add_waits(timeline);
    else if (options->switches)
        timeline->switches = switches_add(recorder);
    timeline->events = options->event_source;
    if (options->marks || options->spans || options->requests || options->stall_threshold_ns)
        timeline->marks = marks_source_add(recorder);
    if (timeline->waits)
        waits_follow_requests(timeline->waits, timeline->marks);
    recorder_on_start(recorder, on_start, timeline);
}

struct timeline *timeline_attach(struct recorder *recorder, const struct timeline_options *options)
{
    struct timeline *timeline = xmalloc(sizeof *timeline);
    *timeline = (struct timeline){.recorder = recorder,
                                  .options = *options,
                                  .stalls = {.threshold_ns = options->stall_threshold_ns,
                                             .found = on_stall,
                                             .context = timeline}};
    plan_events(timeline);
    add_sources(timeline);
    recorder_add_sink(recorder, on_record, timeline);
    return timeline;
}

void timeline_add_listener(struct timeline *timeline, timeline_listener *listener, void *context)
{
    vector_push(&timeline->listeners, (struct listener){listener, context});
}

static void note_loss(struct timeline *timeline, const struct source *source, const char *what,
                      const char *effect)
{
    if (source && source->lost)
        notes_add(recorder_notes(timeline->recorder),
                  "Lost: %s %s, which came faster than cst read them. %s",
                  with_commas(source->lost).text, what, effect);
}

void timeline_finish(struct timeline *timeline)
{
    pairs_finish(&timeline->pairs);
    add_missed_switches(timeline);
    if (timeline->waits)
        waits_finish(timeline->waits);
    stalls_finish(&timeline->stalls, recorder_result(timeline->recorder)->end_ns);
    if (timeline->stacks && !timeline->options.stacks)
        stacks_name_all(timeline->stacks);
    note_loss(timeline, timeline->events, "events",
              timeline->options.event_stacks
                  ? "Stacks fill the buffer fast: ask for fewer events, or leave out -g."
                  : "Ask for fewer, or write them to a file.");
    note_loss(timeline, timeline->switches, "context switches",
              "A wait that overlaps a loss is not measured.");
    /* Marks can be lost in several ways, and their source has said in which. */
    uint64_t lost_marks = timeline->marks ? timeline->marks->lost : 0;
    timeline->totals.marks_read += lost_marks;
    if (lost_marks)
        notes_add(recorder_notes(timeline->recorder),
                  "Lost: %s mark%s. A span that overlaps a loss has no duration.",
                  with_commas(lost_marks).text, plural(lost_marks));
}

const struct source *timeline_switches(const struct timeline *timeline)
{
    return timeline->switches;
}

const struct source *timeline_event_source(const struct timeline *timeline)
{
    return timeline->events;
}

const struct source *timeline_mark_source(const struct timeline *timeline)
{
    return timeline->marks;
}

struct stacks *timeline_stacks(const struct timeline *timeline)
{
    return timeline->stacks;
}

struct waits *timeline_waits(const struct timeline *timeline)
{
    return timeline->waits;
}

const struct timeline_totals *timeline_totals(const struct timeline *timeline)
{
    return &timeline->totals;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    free_event_plans(timeline);
    if (!timeline->options.waits)
        waits_free(timeline->waits);
    if (!timeline->options.stacks)
        stacks_free(timeline->stacks);
    spans_free(&timeline->spans);
    stalls_free(&timeline->stalls);
    vector_free(&timeline->listeners);
    free(timeline);
}
