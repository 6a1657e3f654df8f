#include "recorder/counters/counters.h"

#include <errno.h>

#include "core/closer.h"
#include "core/events/pmu.h"
#include "core/perf.h"
#include "recorder/counters/state.h"

static void refuse(struct slot *slot, enum count_status status)
{
    counter_close(&slot->counter);
    slot->refused = true;
    slot->refusal = status;
}

static bool lacks_pmu(const struct event *event, int code)
{
    return counter_refusal(code) == COUNT_UNSUPPORTED && event_needs_pmu(event) &&
           event->attr.type < PERF_TYPE_MAX && !pmu_core_present();
}

/* Causes that many events share are worded without a name, so that they make one note. */
static void explain_refusal(const struct counters *counters, const struct event *event, pid_t pid,
                            int code)
{
    struct notes *notes = notes_of(counters);
    struct error cause;
    perf_explain(event, pid, code, &cause);
    if (!event->unavailable && !perf_user_allowed())
        notes_add(notes, "No counter can be opened: %s.", perf_restriction());
    else if (counter_refusal(code) == COUNT_UNSUPPORTED && core_kinds_all_count(&event->attr))
        notes_add(notes,
                  "Not counted: '%s', which not every kind of core here can count. `cst count "
                  "--list sysfs` shows each kind's own events.",
                  event->name);
    else if (lacks_pmu(event, code))
        notes_add(notes, "No hardware events: this machine has no PMU (most virtual machines hide "
                         "it). Try -e task-clock,page-faults,context-switches.");
    else if (is_migration_count(event) && !event->scope_given && !perf_kernel_allowed())
        notes_add(notes, "Not seen: cpu-migrations. Name it with -e to have it counted from "
                         "context-switch records.");
    else
        notes_add(notes, "Not counted: %s", cause.message);
}

/* The first member of the slot's group that did open. */
static const struct counter *leader_of(const struct counters *counters, const struct slot *slot)
{
    for (const struct slot *other = counters->slots.items; slot->event->group && other < slot;
         other++)
        if (other->event->group == slot->event->group && other->counter.fds.count)
            return &other->counter;
    return NULL;
}

/* Running out of descriptors or memory fails the run. Any other refusal concerns one event. */
static int handle_refusal(struct counters *counters, struct slot *slot, pid_t pid, int code,
                          struct error *error)
{
    const struct event *event = slot->event;
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        return perf_explain(event, pid, code, error);
    int code_alone = code == EINVAL ? counter_try(event) : code;
    if (code_alone == 0 && leader_of(counters, slot)) {
        notes_add(notes_of(counters),
                  "Not counted: '%s' does not fit on the PMU with the rest of its group.",
                  event->name);
        refuse(slot, COUNT_NOT_COUNTED);
        return 0;
    }
    code = code_alone ? code_alone : code;
    explain_refusal(counters, event, pid, code);
    refuse(slot, counter_refusal(code));
    return 0;
}

static void choose_kinds(const struct counters *counters, struct slot *slot)
{
    struct counter *counter = &slot->counter;
    if (slot->event->group) {
        counter->kinds = NULL;
        counter->kind_count = 0;
        vector_each (member, &counters->slots)
            if (member->event->group == slot->event->group)
                counter_share_kinds(counter, member->event);
    }
    if (counter->kind_count == 1)
        notes_add(notes_of(counters),
                  "'%s' counts only on the %s cores, and is not scaled for time on the others.",
                  slot->event->name, counter->kinds->name);
}

static int open_slot(struct counters *counters, struct slot *slot, const struct scope_list *where,
                     struct error *error)
{
    const struct event *event = slot->event;
    if (event->unavailable)
        return handle_refusal(counters, slot, 0, event->unavailable->code, error);
    if (event_is_kernel_only(event) && event->attr.exclude_kernel && !event->tracepoint) {
        notes_add(notes_of(counters),
                  "Not counted: '%s' happens only in kernel mode, and would always read 0. Leave "
                  "out the modifier.",
                  event->name);
        refuse(slot, COUNT_UNSUPPORTED);
        return 0;
    }
    choose_kinds(counters, slot);
    slot->counter.attr.inherit = where->inherit;
    slot->counter.attr.enable_on_exec = where->enable_on_exec;
    const struct counter *leader = leader_of(counters, slot);
    vector_each (scope, &where->scopes)
        if (counter_open(&slot->counter, scope->pid, scope->cpu, scope->flags, leader) < 0)
            return handle_refusal(counters, slot, scope->pid, errno, error);
    return 0;
}

static void note_scope(const struct counters *counters, const struct slot *slot)
{
    const struct event *event = slot->event;
    if (slot->method != BY_COUNTER || slot->refused)
        return;
    if (event_is_clock(event) && (event->attr.exclude_kernel || event->attr.exclude_user))
        notes_add_on(notes_of(counters), "counts",
                     "'%s' runs in user and kernel mode, whatever its modifier.", event->name);
    else if (!event->scope_given && counter_scope(&slot->counter, event) == COUNT_SCOPE_USER)
        notes_add_on(notes_of(counters), "counts",
                     "Not seen: kernel mode, in counts whose scope is user (%s). The clocks do "
                     "include it.",
                     perf_restriction());
    char *worth = pmu_worth_of_count(&event->attr);
    if (worth)
        notes_add_on(notes_of(counters), "counts", "Each count of '%s' stands for %s.", event->name,
                     worth);
    free(worth);
}

static int counters_open(struct source *source, struct error *error)
{
    struct counters *counters = (struct counters *)source;
    struct scope_list where = target_scopes(recorder_target(source->recorder), false);
    int result = 0;
    counters->phase = OPENED;
    switch_tally_reset(&counters->tally);
    probe_tally_reset(&counters->probes);
    vector_each (slot, &counters->slots) {
        counter_init(&slot->counter, slot->event);
        slot->refused = false;
        if (slot->method == BY_NOTHING)
            refuse(slot, COUNT_DENIED);
        if (result == 0 && slot->method == BY_COUNTER)
            result = open_slot(counters, slot, &where, error);
        note_scope(counters, slot);
    }
    vector_free(&where.scopes);
    return result;
}

static int counters_start(struct source *source, UNUSED struct error *error)
{
    struct counters *counters = (struct counters *)source;
    counters->phase = RUNNING;
    usage_tally_start(&counters->usage, recorder_target(source->recorder));
    vector_each (slot, &counters->slots)
        if (!slot->counter.attr.enable_on_exec)
            counter_enable(&slot->counter, true);
    return 0;
}

static void counters_drain(struct source *source)
{
    usage_tally_tick(&((struct counters *)source)->usage, recorder_target(source->recorder));
}

static void counters_stop(struct source *source)
{
    struct counters *counters = (struct counters *)source;
    vector_each (slot, &counters->slots)
        counter_enable(&slot->counter, false);
    usage_tally_update(&counters->usage, recorder_target(source->recorder));
    counters->phase = STOPPED;
}

static void counters_close(struct source *source)
{
    struct counters *counters = (struct counters *)source;
    size_t count = counters->slots.count;
    int closer = closer_begin(count ? counters->slots.items->event : NULL, count);
    vector_each (slot, &counters->slots)
        counter_close(&slot->counter);
    closer_end(closer);
}

static void counters_destroy(struct source *source)
{
    struct counters *counters = (struct counters *)source;
    switch_tally_reset(&counters->tally);
    probe_tally_free(&counters->probes);
    usage_poll_reset(&counters->usage.poll);
    vector_free(&counters->slots);
    vector_free(&counters->totals.counts);
    free(counters);
}

static const struct source_operations counters_operations = {
    .open = counters_open,
    .start = counters_start,
    .drain = counters_drain,
    .stop = counters_stop,
    .close = counters_close,
    .destroy = counters_destroy,
};

struct counters *counters_add(struct recorder *recorder, const struct target_spec *target,
                              const struct counters_options *options)
{
    struct counters *counters = xcalloc(1, sizeof *counters);
    counters->source = (struct source){.operations = &counters_operations,
                                       .name = target_uses_perf(target) ? "perf_event" : "proc"};
    recorder_add_source(recorder, &counters->source);
    counters_plan(counters, target, options);
    return counters;
}

bool counters_any_usable(const struct counters *counters)
{
    vector_each (slot, &counters->slots)
        if (!slot->refused)
            return true;
    return false;
}
