#include "recorder/offcpu/sampler.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "recorder/offcpu/budget.h"
#include "recorder/offcpu/one_shots.h"
#include "recorder/offcpu/other_ends.h"
#include "recorder/offcpu/snapshot.h"
#include "recorder/offcpu/wakers.h"
#include "recorder/procfs/procfs.h"
#include "recorder/procfs/switches.h"

enum {
    STOP_TRIES = 8,
    STOPS_MAX = 8, /* under way at a time, including those that cst gave up waiting for */
    STOP_POLL_US = 100,
    OFFCPU_SAMPLE_STACK_BYTES = 24 * 1024,
    LONG_WAITS_PER_TICK = 256 /* the rest wait for the next tick, so that the rings get drained */
};

/* Nothing else is polled while cst waits for a thread to stop. */
#define STOP_TIMEOUT_NS (10 * NS_PER_MS)
#define CLIENTS_PERIOD_NS (20 * NS_PER_MS)
/* A build starts thousands of processes that never get this old, and each is dear to look up. */
#define NEWBORN_NS (10 * NS_PER_MS)
/* A wait may be a stall from when a tick has passed over it until it is this old. */
#define SUSPECT_NS (2 * NS_PER_S)
#define FORGET_RUNNING_NS (60 * NS_PER_S)
#define FORGET_ENDED_NS NS_PER_S /* by then its earlier switches have all been read */

/* A thread's state at the latest switch that has been read. Rings are read one after another, so an
 * earlier switch can still arrive, and is then ignored. */
struct thread {
    pid_t pid;
    uint64_t born_ns, since_ns;
    bool off_cpu, blocked, ended;
    bool settled;      /* it sleeps, and nothing is left to do until it wakes */
    bool sampled;      /* during this wait */
    bool wants_waker;  /* likewise */
    bool sample_again; /* once it is long: when it was young, too little was known of its cause */
    uint64_t mark_ns;  /* of its latest mark, until it has been sampled for the silence after it */
    unsigned stops_tried; /* since that mark */
};

struct offcpu_sampler {
    struct source source;
    struct offcpu_sampler_options options;
    struct idmap threads;
    struct idmap unsettled; /* those of them that a tick visits */
    struct one_shots *one_shots;
    struct wakers *wakers;
    struct other_ends *other_ends;
    bool stops_spinners; /* with ptrace, for lack of one_shots */
    struct ptrace_stops stops;
    uint64_t next_tick_ns, next_clients_ns;
    size_t rotation; /* where a tick begins, so that every thread gets its share of samples */
    struct budget newborn_budget;
    struct snapshot_space space;
};

static struct thread *thread_of(struct offcpu_sampler *sampler, pid_t pid, pid_t tid)
{
    struct thread *thread = idmap_ensure(&sampler->threads, tid, sizeof *thread);
    if (thread->settled || !thread->pid)
        idmap_put(&sampler->unsettled, tid, thread);
    thread->settled = false;
    thread->pid = pid;
    return thread;
}

static void change_state(struct offcpu_sampler *sampler, const struct record *record)
{
    struct thread *thread = thread_of(sampler, record->pid, record->tid);
    if (record->time_ns < thread->since_ns)
        return;
    if (thread->wants_waker)
        wakers_forget(sampler->wakers, record->tid);
    if (record->kind == RECORD_EXIT)
        *thread = (struct thread){.pid = record->pid, .since_ns = record->time_ns, .ended = true};
    else
        *thread = (struct thread){.pid = record->pid,
                                  .born_ns = thread->born_ns,
                                  .since_ns = record->time_ns,
                                  .off_cpu = record->context_switch.out,
                                  .blocked = !record->context_switch.preempted,
                                  .mark_ns = thread->mark_ns,
                                  .stops_tried = thread->stops_tried};
}

static void follow(const struct record *record, void *context)
{
    struct offcpu_sampler *sampler = context;
    if (record->tid <= 0)
        return;
    if (record->kind == RECORD_MARK) {
        struct thread *thread = thread_of(sampler, record->pid, record->tid);
        thread->mark_ns = record->time_ns;
        thread->stops_tried = 0;
    } else if (record->kind == RECORD_FORK) {
        struct thread *thread = thread_of(sampler, record->pid, record->tid);
        thread->born_ns = record->time_ns;
        thread->since_ns = thread->since_ns ?: record->time_ns;
    } else if (record->kind == RECORD_EXIT ||
               (record->kind == RECORD_SWITCH && record->source == sampler->options.switches)) {
        change_state(sampler, record);
    }
}

/* While waits are summed, the target switches too often to bear an event on one thread, and the end
 * of a wait is dated too roughly to be matched with a sample. */
static void ask_for_one_shot(struct offcpu_sampler *sampler, pid_t tid)
{
    const struct source *switches = sampler->options.switches;
    bool summing = switches->substitute && !switches_serve_long_waits_only(switches) &&
                   switches_resolution_between(switches, clock_now_ns(), UINT64_MAX);
    if (!summing)
        one_shots_ask(sampler->one_shots, tid);
}

/* Returns false if the thread has ended. */
static bool sample_blocked_thread(struct offcpu_sampler *sampler, pid_t tid, struct thread *thread,
                                  bool is_long)
{
    struct record record = {.pid = thread->pid, .tid = tid, .cpu = -1};
    const struct source *switches = sampler->options.switches;
    sampler->space.checks_twice =
        !is_long && switches->substitute &&
        switches_resolution_between(switches, thread->since_ns, UINT64_MAX);
    if (!snapshot_take(&record, &sampler->space,
                       is_long ? SNAPSHOT_STACK_BYTES : OFFCPU_SAMPLE_STACK_BYTES,
                       recorder_notes(sampler->source.recorder)))
        return false;
    if (sampler->space.torn) { /* it still tells how much time such brief sleeps take */
        recorder_emit(&sampler->source, &record);
        return true;
    }
    const struct thread_call *call = &sampler->space.call;
    bool has_other_end = other_ends_apply_to(call);
    thread->sample_again = has_other_end && !is_long;
    if (call->state == 'R' && (!is_long || thread->sampled)) /* it has just been woken */
        return true;
    thread->sampled = true;
    thread->blocked = call->state != 'R';
    if (call->state == 'R' && sampler->one_shots)
        ask_for_one_shot(sampler, tid);
    recorder_refresh_maps(sampler->source.recorder, record.pid, record.time_ns);
    recorder_emit(&sampler->source, &record);
    if (has_other_end)
        other_ends_examine(sampler->other_ends, &record,
                           !thread->since_ns ? WAIT_PREDATES_RUN
                           : is_long         ? WAIT_IS_LONG
                                             : WAIT_IS_YOUNG);
    return true;
}

/* It fails if the thread gets no CPU in time, or if the CPU sampler is holding it just then. */
static const struct ptrace_stop *stop_briefly(struct offcpu_sampler *sampler, pid_t pid, pid_t tid)
{
    const struct ptrace_helper *helper = &recorder_target(sampler->source.recorder)->helper;
    uint64_t until_ns = clock_now_ns() + STOP_TIMEOUT_NS;
    for (size_t i = 0; i < sampler->stops.count; i++) {
        struct ptrace_stop *stop = &sampler->stops.items[i];
        if (stop->stage != STOP_OVER)
            continue;
        stop->reader = frame_readers_get(sampler->space.readers, pid);
        ptrace_helper_ask(helper, stop, pid, tid);
        while (stop->stage == STOP_ASKED && clock_now_ns() < until_ns)
            usleep(STOP_POLL_US);
        return stop->stage == STOP_ASKED || stop->failure ? NULL : stop;
    }
    return NULL;
}

static void stop_spinner(struct offcpu_sampler *sampler, pid_t tid, struct thread *thread)
{
    struct thread_call call = {.began_ns = clock_now_ns(), .number = CALL_NONE, .state = 'R'};
    const struct ptrace_stop *stop = stop_briefly(sampler, thread->pid, tid);
    if (stop || ++thread->stops_tried >= STOP_TRIES)
        thread->mark_ns = 0;
    if (!stop)
        return;
    struct record record = {.kind = RECORD_SNAPSHOT,
                            .pid = thread->pid,
                            .tid = tid,
                            .cpu = -1,
                            .time_ns = stop->time_ns,
                            .snapshot = {.call = &call, .stack = stop->stack}};
    recorder_refresh_maps(sampler->source.recorder, record.pid, record.time_ns);
    recorder_emit(&sampler->source, &record);
}

struct round {
    uint64_t now_ns;
    unsigned long_waits, offcpu_samples, stops; /* how many more this tick may take */
    struct pid_list gone, settled;
};

static bool is_newborn(const struct thread *thread, uint64_t now_ns)
{
    return now_ns < thread->born_ns + NEWBORN_NS;
}

static void visit(struct offcpu_sampler *sampler, pid_t tid, struct thread *thread,
                  struct round *round)
{
    uint64_t long_ns = sampler->options.long_ns;
    bool is_long = thread->since_ns + long_ns <= round->now_ns;
    bool silent = thread->mark_ns && thread->mark_ns + long_ns <= round->now_ns;
    bool asleep = thread->off_cpu && thread->blocked;
    unsigned *allowance = is_long ? &round->long_waits : &round->offcpu_samples;
    if (thread->ended) {
        if (thread->since_ns + FORGET_ENDED_NS < round->now_ns)
            vector_push(&round->gone.ids, tid);
    } else if (asleep && (!thread->sampled || (thread->sample_again && is_long)) && *allowance) {
        bool budgeted = !is_long && is_newborn(thread, round->now_ns);
        if (budgeted && !budget_begin(&sampler->newborn_budget, round->now_ns, true))
            return;
        --*allowance;
        if (!sample_blocked_thread(sampler, tid, thread, is_long))
            vector_push(&round->gone.ids, tid);
        if (budgeted)
            budget_end(&sampler->newborn_budget);
    } else if (!asleep && silent && round->stops) {
        round->stops--;
        stop_spinner(sampler, tid, thread);
    } else if (!asleep && sampler->one_shots &&
               (silent || (thread->off_cpu && is_long && !thread->sampled))) {
        thread->sampled = thread->off_cpu && is_long;
        thread->mark_ns = 0;
        ask_for_one_shot(sampler, tid);
    } else if (!asleep && thread->since_ns + FORGET_RUNNING_NS < round->now_ns &&
               !thread->mark_ns) {
        vector_push(&round->gone.ids, tid); /* the record of its end may have been lost */
    }
    if (asleep && is_long && sampler->wakers && !thread->wants_waker) {
        thread->wants_waker = true;
        wakers_watch(sampler->wakers, tid);
    }
    thread->settled = asleep && is_long && thread->sampled && !thread->sample_again;
    if (thread->settled)
        vector_push(&round->settled.ids, tid);
}

static void tick(struct offcpu_sampler *sampler, uint64_t now_ns)
{
    struct round round = {.now_ns = now_ns,
                          .long_waits = LONG_WAITS_PER_TICK,
                          .offcpu_samples = sampler->options.offcpu_samples,
                          .stops = sampler->stops_spinners};
    const struct idmap *threads = &sampler->unsettled;
    sampler->rotation += threads->capacity * 5 / 8 | 1;
    for (size_t i = 0; i < threads->capacity; i++) {
        const struct idmap_slot *slot =
            &threads->slots[(i + sampler->rotation) % threads->capacity];
        if (slot->value)
            visit(sampler, (pid_t)slot->key, slot->value, &round);
    }
    vector_each (tid, &round.settled.ids)
        idmap_remove(&sampler->unsettled, *tid);
    vector_each (tid, &round.gone.ids) {
        idmap_remove(&sampler->unsettled, *tid);
        free(idmap_remove(&sampler->threads, *tid));
        if (sampler->wakers)
            wakers_forget(sampler->wakers, *tid);
    }
    vector_free(&round.gone.ids);
    vector_free(&round.settled.ids);
}

static void poll_clients(struct offcpu_sampler *sampler, uint64_t now_ns)
{
    sampler->next_clients_ns = now_ns + MAX(CLIENTS_PERIOD_NS, sampler->options.long_ns / 2);
    bool any_suspect = false;
    idmap_each (slot, &sampler->threads) {
        const struct thread *thread = slot->value;
        if (thread->ended || is_newborn(thread, now_ns))
            continue;
        uint64_t last_ran_ns = thread->off_cpu ? thread->since_ns : now_ns;
        other_ends_note_thread(sampler->other_ends, thread->pid, last_ran_ns);
        any_suspect |=
            last_ran_ns + sampler->options.tick_ns < now_ns && now_ns < last_ran_ns + SUSPECT_NS;
    }
    other_ends_poll_clients(sampler->other_ends, now_ns, any_suspect);
}

static void sampler_drain(struct source *source)
{
    struct offcpu_sampler *sampler = (struct offcpu_sampler *)source;
    uint64_t now_ns = clock_now_ns(), tick_ns = sampler->options.tick_ns;
    if (now_ns >= sampler->next_tick_ns) {
        /* The period has jitter, so that samples do not run in lockstep with the program. */
        sampler->next_tick_ns = now_ns + tick_ns - (now_ns * 2654435761U >> 16) % (tick_ns / 2);
        tick(sampler, now_ns);
        if (now_ns >= sampler->next_clients_ns)
            poll_clients(sampler, now_ns);
    }
    source->drain_period_ns = sampler->next_tick_ns - now_ns;
    if (sampler->one_shots)
        one_shots_update(sampler->one_shots);
    if (sampler->wakers)
        wakers_update(sampler->wakers);
}

static int sampler_prepare(struct source *source, struct error *error)
{
    struct offcpu_sampler *sampler = (struct offcpu_sampler *)source;
    if (!sampler->stops_spinners)
        return 0;
    recorder_target(source->recorder)->helper.wanted = true;
    ptrace_stops_free(&sampler->stops);
    if (ptrace_stops_make(&sampler->stops, STOPS_MAX, SNAPSHOT_STACK_BYTES) < 0)
        return error_errno(error, "cannot make room for stacks");
    return 0;
}

/* A thread that sleeps through the whole run makes no switch, so each is presumed asleep, and
 * sampled straight away. */
static int sampler_start(struct source *source, UNUSED struct error *error)
{
    struct offcpu_sampler *sampler = (struct offcpu_sampler *)source;
    struct target *target = recorder_target(source->recorder);
    source->drain_period_ns = 1;
    if (switches_serve_long_waits_only(sampler->options.switches))
        other_ends_economize(sampler->other_ends);
    vector_each (tid, &target->threads.ids) {
        pid_t pid = target_process_of(target, *tid);
        struct task_stat stat;
        if (pid && procfs_stat(pid, *tid, &stat) && stat.state != 'R')
            *thread_of(sampler, pid, *tid) =
                (struct thread){.pid = pid, .off_cpu = true, .blocked = true};
    }
    return 0;
}

static void sampler_close(struct source *source)
{
    struct offcpu_sampler *sampler = (struct offcpu_sampler *)source;
    idmap_free(&sampler->unsettled, NULL);
    idmap_free(&sampler->threads, free);
    if (sampler->one_shots)
        one_shots_cancel(sampler->one_shots);
    if (sampler->wakers)
        wakers_cancel(sampler->wakers);
}

static void sampler_destroy(struct source *source)
{
    struct offcpu_sampler *sampler = (struct offcpu_sampler *)source;
    one_shots_free(sampler->one_shots);
    wakers_free(sampler->wakers);
    other_ends_free(sampler->other_ends);
    ptrace_stops_free(&sampler->stops);
    open_readers_free(&sampler->space.open);
    free(sampler);
}

struct source *offcpu_sampler_add(struct recorder *recorder,
                                  const struct offcpu_sampler_options *options)
{
    static const struct source_operations operations = {.prepare = sampler_prepare,
                                                        .start = sampler_start,
                                                        .drain = sampler_drain,
                                                        .close = sampler_close,
                                                        .destroy = sampler_destroy};
    struct offcpu_sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->source =
        (struct source){.operations = &operations, .name = "procfs", .role = ROLE_OFFCPU_SAMPLES};
    sampler->options = *options;
    sampler->newborn_budget = (struct budget){.share = 0.01, .burst_ns = 20 * NS_PER_MS};
    sampler->space.readers = recorder_frame_readers(recorder);
    sampler->other_ends = other_ends_new(recorder, &sampler->source, options->other_stacks);
    bool uses_perf = target_uses_perf(recorder_target(recorder)->spec);
    sampler->stops_spinners = options->running_stacks && !uses_perf;
    if (options->running_stacks && uses_perf)
        sampler->one_shots = one_shots_new(recorder, &sampler->source);
    if (options->wakers && uses_perf)
        sampler->wakers = wakers_new(recorder, &sampler->source);
    recorder_add_source(recorder, &sampler->source);
    recorder_add_early_sink(recorder, follow, sampler);
    return &sampler->source;
}
