/* Makes entries of the kernel's events, and of the calls that pairs of them stand for. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/tracepoints/syscalls.h"
#include "core/uprobes/probe.h"
#include "models/trace/timeline_state.h"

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
        snprintf(call->name, sizeof call->name, "syscall_%" PRId64, number);
        if (number == SYSCALL_NUMBER_LIMIT)
            snprintf(call->name, sizeof call->name, "syscall_unknown");
        return call;
    }
    snprintf(call->name, sizeof call->name, "%s", name);
    if (end.family == PAIR_RAW_SYSCALL) {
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
    struct timeline_entry entry = timeline_entry_of(ENTRY_CALL, open ? &open->record : returned);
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
    timeline_deliver(timeline, &entry, plan->use.call_filter);
}

static void on_abandoned(const struct open_call *call, void *context)
{
    deliver_call(context, call->end, call, NULL);
}

static int64_t key_of(const struct event_plan *plan, const struct record *record)
{
    if (plan->family != PAIR_FUNCTION) {
        int32_t number = -1;
        if (record->sample.payload_size >= SYSCALL_NUMBER_OFFSET + sizeof number)
            memcpy(&number, (const char *)record->sample.payload + SYSCALL_NUMBER_OFFSET,
                   sizeof number);
        return number;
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
    struct call_end end = {plan->family, plan->entry_event, .key = key_of(plan, record)};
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
    struct call_end end = {plan->family, plan->entry_event, key_of(plan, record), entry->stack};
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

void timeline_events_add(struct timeline *timeline, const struct record *record)
{
    const struct event_plan *plan = plan_of(timeline, record->sample.event);
    if (plan->family == PAIR_FUNCTION && plan->is_return && !ends_call(timeline, plan, record))
        return;
    struct timeline_entry entry = timeline_entry_of(ENTRY_EVENT, record);
    entry.event = record->sample.event->name;
    entry.fields = plan->fields;
    enum unwind_end end;
    if (timeline->options.event_stacks && (plan->use.shown || !plan->is_return))
        entry.stack = stacks_intern(timeline->stacks, record, &end);
    if (plan->family != PAIR_NONE)
        pair(timeline, plan, &entry);
    if (plan->use.shown)
        timeline_deliver(timeline, &entry, plan->use.filter);
}

void timeline_events_prepare(struct timeline *timeline)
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

void timeline_events_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->options.event_count; i++)
        trace_fields_free(timeline->plans[i].fields);
    free(timeline->plans);
    idmap_each (slot, &timeline->syscalls)
        trace_fields_free(((struct syscall *)slot->value)->arguments);
    idmap_free(&timeline->syscalls, free);
    pairs_free(&timeline->pairs);
}
