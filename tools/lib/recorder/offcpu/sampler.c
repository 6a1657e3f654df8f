#include "recorder/offcpu/sampler.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "recorder/offcpu/one_shots.h"
#include "recorder/offcpu/snapshot.h"
#include "recorder/offcpu/wakers.h"
#include "recorder/procfs/procfs.h"

enum {
    STOP_TRIES = 8,
    STOPS_MAX = 8, /* under way at a time: one that came too late still takes its place */
    STOP_POLL_US = 100,
    GLIMPSE_STACK_BYTES = 24 * 1024,
    LONG_LOOKS_PER_TICK = 256 /* the rest wait for the next tick, so that the rings get drained */
};

/* Nothing else is polled while cst waits for a thread to stop. */
#define STOP_TIMEOUT_NS (10 * NS_PER_MS)
#define FORGET_RUNNING_NS (60 * NS_PER_S)
#define FORGET_ENDED_NS NS_PER_S /* by then its earlier switches have all been read */

/* By the latest switch that has been read. Rings are read in turn, so earlier ones still arrive. */
struct thread {
    pid_t pid;
    uint64_t since_ns;
    bool off_cpu, blocked, ended;
    bool looked_at;   /* during this wait */
    bool wants_waker; /* likewise */
    uint64_t mark_ns; /* of its latest mark, until it has been sampled for the silence after it */
    unsigned stops_tried; /* since that mark */
};

struct sleepers {
    struct source source;
    struct sleepers_options options;
    struct idmap threads;
    struct one_shots *one_shots;
    struct wakers *wakers;
    bool stops_spinners; /* with ptrace, for lack of one_shots */
    struct ptrace_stops stops;
    uint64_t next_tick_ns;
    size_t rotation; /* so that every thread gets its turn to be glimpsed */
    struct snapshot_space space;
};

static struct thread *thread_of(struct sleepers *sleepers, pid_t pid, pid_t tid)
{
    struct thread *thread = idmap_ensure(&sleepers->threads, tid, sizeof *thread);
    thread->pid = pid;
    return thread;
}

static void change_state(struct sleepers *sleepers, const struct record *record)
{
    struct thread *thread = thread_of(sleepers, record->pid, record->tid);
    if (record->time_ns < thread->since_ns)
        return;
    if (thread->wants_waker)
        wakers_forget(sleepers->wakers, record->tid);
    if (record->kind == RECORD_EXIT)
        *thread = (struct thread){.pid = record->pid, .since_ns = record->time_ns, .ended = true};
    else
        *thread = (struct thread){.pid = record->pid,
                                  .since_ns = record->time_ns,
                                  .off_cpu = record->context_switch.out,
                                  .blocked = !record->context_switch.preempted,
                                  .mark_ns = thread->mark_ns,
                                  .stops_tried = thread->stops_tried};
}

static void follow(const struct record *record, void *context)
{
    struct sleepers *sleepers = context;
    if (record->tid <= 0)
        return;
    if (record->kind == RECORD_MARK) {
        struct thread *thread = thread_of(sleepers, record->pid, record->tid);
        thread->mark_ns = record->time_ns;
        thread->stops_tried = 0;
    } else if (record->kind == RECORD_EXIT ||
               (record->kind == RECORD_SWITCH && record->source == sleepers->options.switches)) {
        change_state(sleepers, record);
    }
}

/* Returns false if the thread has ended. */
static bool look_at_sleeper(struct sleepers *sleepers, pid_t tid, struct thread *thread,
                            bool is_long)
{
    struct record record = {.pid = thread->pid, .tid = tid, .cpu = -1};
    if (!snapshot_take(&record, &sleepers->space,
                       is_long ? SNAPSHOT_STACK_BYTES : GLIMPSE_STACK_BYTES,
                       recorder_notes(sleepers->source.recorder)))
        return false;
    const struct thread_call *call = &sleepers->space.call;
    if (call->state == 'R' && !is_long) /* it has just been woken */
        return true;
    thread->looked_at = true;
    thread->blocked = call->state != 'R';
    if (call->state == 'R' && sleepers->one_shots)
        one_shots_ask(sleepers->one_shots, tid);
    recorder_look_at(sleepers->source.recorder, record.pid, record.time_ns);
    recorder_emit(&sleepers->source, &record);
    return true;
}

/* It fails if the thread gets no CPU in time, or if the sampler is holding it just then. */
static const struct ptrace_stop *stop_briefly(struct sleepers *sleepers, pid_t pid, pid_t tid)
{
    const struct ptrace_helper *helper = &recorder_target(sleepers->source.recorder)->helper;
    uint64_t until_ns = clock_now_ns() + STOP_TIMEOUT_NS;
    for (size_t i = 0; i < sleepers->stops.count; i++) {
        struct ptrace_stop *stop = &sleepers->stops.items[i];
        if (stop->stage != STOP_OVER)
            continue;
        ptrace_helper_ask(helper, stop, pid, tid);
        while (stop->stage == STOP_ASKED && clock_now_ns() < until_ns)
            usleep(STOP_POLL_US);
        return stop->stage == STOP_ASKED || stop->failure ? NULL : stop;
    }
    return NULL;
}

static void stop_spinner(struct sleepers *sleepers, pid_t tid, struct thread *thread)
{
    struct thread_call call = {.began_ns = clock_now_ns(), .number = CALL_NONE, .state = 'R'};
    const struct ptrace_stop *stop = stop_briefly(sleepers, thread->pid, tid);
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
    recorder_look_at(sleepers->source.recorder, record.pid, record.time_ns);
    recorder_emit(&sleepers->source, &record);
}

struct round {
    uint64_t now_ns;
    unsigned long_looks, glimpses, stops; /* that are left */
    struct pid_list gone;
};

static void visit(struct sleepers *sleepers, pid_t tid, struct thread *thread, struct round *round)
{
    uint64_t long_ns = sleepers->options.long_ns;
    bool is_long = thread->since_ns + long_ns <= round->now_ns;
    bool silent = thread->mark_ns && thread->mark_ns + long_ns <= round->now_ns;
    bool asleep = thread->off_cpu && thread->blocked;
    unsigned *allowance = is_long ? &round->long_looks : &round->glimpses;
    if (thread->ended) {
        if (thread->since_ns + FORGET_ENDED_NS < round->now_ns)
            vector_push(&round->gone.ids, tid);
    } else if (asleep && !thread->looked_at && *allowance) {
        --*allowance;
        if (!look_at_sleeper(sleepers, tid, thread, is_long))
            vector_push(&round->gone.ids, tid);
    } else if (!asleep && silent && round->stops) {
        round->stops--;
        stop_spinner(sleepers, tid, thread);
    } else if (!asleep && sleepers->one_shots &&
               (silent || (thread->off_cpu && is_long && !thread->looked_at))) {
        thread->looked_at = thread->off_cpu && is_long;
        thread->mark_ns = 0;
        one_shots_ask(sleepers->one_shots, tid);
    } else if (!asleep && thread->since_ns + FORGET_RUNNING_NS < round->now_ns &&
               !thread->mark_ns) {
        vector_push(&round->gone.ids, tid); /* the record of its end may have been lost */
    }
    if (asleep && is_long && sleepers->wakers && !thread->wants_waker) {
        thread->wants_waker = true;
        wakers_watch(sleepers->wakers, tid);
    }
}

static void tick(struct sleepers *sleepers, uint64_t now_ns)
{
    struct round round = {
        now_ns, LONG_LOOKS_PER_TICK, sleepers->options.glimpses, sleepers->stops_spinners, {{0}}};
    const struct idmap *threads = &sleepers->threads;
    sleepers->rotation += threads->capacity * 5 / 8 | 1;
    for (size_t i = 0; i < threads->capacity; i++) {
        const struct idmap_slot *slot =
            &threads->slots[(i + sleepers->rotation) % threads->capacity];
        if (slot->value)
            visit(sleepers, (pid_t)slot->key, slot->value, &round);
    }
    vector_each (tid, &round.gone.ids) {
        free(idmap_remove(&sleepers->threads, *tid));
        if (sleepers->wakers)
            wakers_forget(sleepers->wakers, *tid);
    }
    vector_free(&round.gone.ids);
}

static void sleepers_drain(struct source *source)
{
    struct sleepers *sleepers = (struct sleepers *)source;
    uint64_t now_ns = clock_now_ns(), tick_ns = sleepers->options.tick_ns;
    if (now_ns >= sleepers->next_tick_ns) {
        /* An uneven beat, so that glimpses do not fall into step with the program. */
        sleepers->next_tick_ns = now_ns + tick_ns - (now_ns * 2654435761U >> 16) % (tick_ns / 2);
        tick(sleepers, now_ns);
    }
    source->drain_period_ns = sleepers->next_tick_ns - now_ns;
    if (sleepers->one_shots)
        one_shots_update(sleepers->one_shots);
    if (sleepers->wakers)
        wakers_update(sleepers->wakers);
}

static int sleepers_prepare(struct source *source, struct error *error)
{
    struct sleepers *sleepers = (struct sleepers *)source;
    if (!sleepers->stops_spinners)
        return 0;
    recorder_target(source->recorder)->helper.wanted = true;
    ptrace_stops_free(&sleepers->stops);
    if (ptrace_stops_make(&sleepers->stops, STOPS_MAX, SNAPSHOT_STACK_BYTES) < 0)
        return error_errno(error, "cannot make room for stacks");
    return 0;
}

/* A thread that sleeps through the whole run makes no switch, so each is presumed asleep, and
 * looked at straight away. */
static int sleepers_start(struct source *source, UNUSED struct error *error)
{
    struct sleepers *sleepers = (struct sleepers *)source;
    struct target *target = recorder_target(source->recorder);
    source->drain_period_ns = 1;
    vector_each (tid, &target->threads.ids) {
        pid_t pid = target_process_of(target, *tid);
        struct task_stat stat;
        if (pid && procfs_stat(pid, *tid, &stat) && stat.state != 'R')
            *thread_of(sleepers, pid, *tid) =
                (struct thread){.pid = pid, .off_cpu = true, .blocked = true};
    }
    return 0;
}

static void sleepers_close(struct source *source)
{
    struct sleepers *sleepers = (struct sleepers *)source;
    idmap_free(&sleepers->threads, free);
    if (sleepers->one_shots)
        one_shots_cancel(sleepers->one_shots);
    if (sleepers->wakers)
        wakers_cancel(sleepers->wakers);
}

static void sleepers_destroy(struct source *source)
{
    struct sleepers *sleepers = (struct sleepers *)source;
    one_shots_free(sleepers->one_shots);
    wakers_free(sleepers->wakers);
    ptrace_stops_free(&sleepers->stops);
    free(sleepers);
}

struct source *sleepers_add(struct recorder *recorder, const struct sleepers_options *options)
{
    static const struct source_operations operations = {.prepare = sleepers_prepare,
                                                        .start = sleepers_start,
                                                        .drain = sleepers_drain,
                                                        .close = sleepers_close,
                                                        .destroy = sleepers_destroy};
    struct sleepers *sleepers = xcalloc(1, sizeof *sleepers);
    sleepers->source = (struct source){.operations = &operations, .name = "procfs"};
    sleepers->options = *options;
    bool uses_perf = target_uses_perf(recorder_target(recorder)->spec);
    sleepers->stops_spinners = options->running_stacks && !uses_perf;
    if (options->running_stacks && uses_perf)
        sleepers->one_shots = one_shots_new(recorder, &sleepers->source);
    if (options->wakers && uses_perf)
        sleepers->wakers = wakers_new(recorder, &sleepers->source);
    recorder_add_source(recorder, &sleepers->source);
    recorder_add_early_sink(recorder, follow, sleepers);
    return &sleepers->source;
}
