/* Follows the threads through their records, and hands each wait to the listeners as it ends. */
#include "models/offcpu/waits.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "models/offcpu/waits_state.h"
#include "recorder/offcpu/sampler.h"
#include "recorder/procfs/procfs.h"
#include "recorder/procfs/switches.h"

enum {
    DEFAULT_OFFCPU_SAMPLES = 4
};

#define POLLED_EXIT_LAG_NS (25 * NS_PER_MS)
#define SHORTEST_THROTTLE_NS NS_PER_MS

static void free_thread(void *value)
{
    struct thread *thread = value;
    if (thread)
        vector_free(&thread->habits.sites);
    free(thread);
}

/* A thread often ends just after it has released what another waits for, and is still needed to
 * explain that wait. */
static void retire_thread(struct waits *waits, int32_t tid)
{
    int32_t *slot = &waits->retired[waits->retired_count++ % RETIRED_MAX];
    const struct thread *oldest = idmap_get(&waits->threads, *slot);
    if (oldest && oldest->ended)
        free_thread(idmap_remove(&waits->threads, *slot));
    *slot = tid;
    waits_thread(waits, tid, 0)->ended = true;
}

/* Polling finds that a thread has ended up to a round after its last wait. */
static bool cut_short(const struct waits *waits, struct wait wait)
{
    uint64_t lag_ns = switches_resolution_ns(waits->switches) ? POLLED_EXIT_LAG_NS : 0;
    uint64_t end_ns = wait.start_ns + wait.duration_ns;
    for (size_t i = 0; i < MIN(waits->exits.count, EXITS_KEPT); i++)
        if (waits->exits.latest[i].tid == wait.tid &&
            waits->exits.latest[i].time_ns - end_ns < lag_ns)
            wait.duration_ns = waits->exits.latest[i].time_ns - wait.start_ns;
    const struct wait *leader = wait_tracker_current(&waits->tracker, wait.pid);
    bool leader_asleep = !lag_ns && leader && leader->blocked;
    return exits_cut_short(&waits->exits, recorder_target(waits->recorder), leader_asleep, &wait);
}

static void on_wait(struct wait *wait, void *context)
{
    struct waits *waits = context;
    if (wait->pid == waits->own_pid) /* -a sees cst too */
        return;
    struct thread *thread = waits_thread(waits, wait->tid, wait->start_ns);
    bool is_long = wait->duration_ns >= waits->long_ns;
    if (thread->wait_start_ns == wait->start_ns && thread->wait_kind != WAIT_UNKNOWN)
        wait->kind = thread->wait_kind;
    wait->blocked &= wait->kind != WAIT_CPU; /* it had been woken long before it got a CPU */
    if (wait->blocked && is_long)
        wait->unfinished |= cut_short(waits, *wait);
    if (!wait->blocked && is_long)
        waits_add_stack_of_runnable(waits, wait);
    if (!wait->blocked && wait->duration_ns >= SHORTEST_THROTTLE_NS &&
        throttling_explains(waits->throttling, wait->start_ns, wait->duration_ns))
        wait->kind = WAIT_THROTTLED;

    struct wait_detail *detail = thread->wait_start_ns == wait->start_ns ? &thread->detail : NULL;
    struct habit habit = {0};
    if (wait->blocked)
        habit = habits_add(&thread->habits,
                           detail ? habit_site(wait->kind, detail->stack) : EMPTY_STACK,
                           wait->duration_ns, is_long,
                           wait->start_ns + wait->duration_ns - thread->watched_since_ns);
    if (detail) {
        detail->habit = habit;
        detail->outdated =
            thread->looked_ns >= wait->start_ns && thread->request_mark_ns > thread->looked_ns;
        detail->waker_count = wait->unfinished ? 0 : detail->waker_count;
        waits_add_own_wait(waits, &detail->holder, wait->start_ns);
        wait->detail = detail;
    }
    if (detail && is_long) {
        thread->long_wait = *wait;
        thread->long_detail = *detail;
    }
    vector_each (listener, &waits->listeners)
        listener->call(wait, listener->context);
}

static bool is_running_sample(const struct waits *waits, const struct record *record)
{
    return record->source == waits->offcpu_sampler && record->kind == RECORD_SNAPSHOT &&
           record->snapshot.call->state == 'R' && record->snapshot.stack.registers;
}

static void on_early_record(const struct record *record, void *context)
{
    struct waits *waits = context;
    size_t size;
    exits_add(&waits->exits, record);
    if (is_running_sample(waits, record))
        vector_push(&waits->upcoming, record_copy(record, &size));
}

static void drop_upcoming(struct waits *waits, uint64_t until_ns)
{
    size_t kept = 0;
    vector_each (record, &waits->upcoming) {
        if ((*record)->time_ns <= until_ns)
            free(*record);
        else
            waits->upcoming.items[kept++] = *record;
    }
    waits->upcoming.count = kept;
}

static void on_record(const struct record *record, void *context)
{
    struct waits *waits = context;
    if (record->source == waits->switches || record->kind == RECORD_EXIT)
        wait_tracker_add(&waits->tracker, record);
    if (record->kind == RECORD_FORK) /* its id may have been another thread's */
        free_thread(idmap_remove(&waits->threads, record->tid));
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        waits_thread(waits, record->tid, record->time_ns);
    else if (record->kind == RECORD_EXIT)
        retire_thread(waits, record->tid);
    else if (record->source == waits->offcpu_sampler && record->kind == RECORD_SNAPSHOT)
        waits_on_snapshot(waits, record);
    else if (record->source == waits->offcpu_sampler && record->kind == RECORD_WAKE)
        waits_on_wake(waits, record);
    else if (record->kind == RECORD_MARK)
        waits_on_mark(waits, record);
    if (is_running_sample(waits, record))
        drop_upcoming(waits, record->time_ns);
}

/* A thread that sleeps through the whole run makes no record at all, so /proc has to say. */
static void on_start(void *context)
{
    struct waits *waits = context;
    struct target *target = recorder_target(waits->recorder);
    wait_tracker_free(&waits->tracker);
    idmap_free(&waits->threads, free_thread);
    waits->start_ns = clock_now_ns();
    vector_each (tid, &target->threads.ids) {
        uint64_t now_ns = clock_now_ns();
        pid_t pid = target_process_of(target, *tid);
        struct task_stat stat;
        if (pid && procfs_stat(pid, *tid, &stat) && !strchr("ZX", stat.state))
            wait_tracker_adopt(&waits->tracker, pid, *tid, stat.state != 'R', now_ns);
    }
}

struct waits *waits_attach(struct recorder *recorder, struct stacks *stacks,
                           const struct waits_options *options)
{
    struct waits *waits = xmalloc(sizeof *waits);
    *waits = (struct waits){.recorder = recorder,
                            .stacks = stacks,
                            .own_pid = getpid(),
                            .long_ns = options->sure_ns / 2,
                            .names_later = options->names_later,
                            .tracker = {.ended = on_wait, .context = waits},
                            .throttling = throttling_attach(recorder)};
    waits->switches = switches_add(recorder);
    waits->tick_ns =
        options->tick_ns ?: MIN(MAX(options->sure_ns / 4, NS_PER_MS / 2), 25 * NS_PER_MS);
    waits->offcpu_sampler = offcpu_sampler_add(
        recorder, &(struct offcpu_sampler_options){.switches = waits->switches,
                                                   .tick_ns = waits->tick_ns,
                                                   .long_ns = waits->long_ns,
                                                   .offcpu_samples = options->offcpu_samples
                                                                         ?: DEFAULT_OFFCPU_SAMPLES,
                                                   .running_stacks = options->running_stacks,
                                                   .wakers = options->wakers});
    stacks_expect_symbolization(stacks);
    recorder_on_start(recorder, on_start, waits);
    recorder_add_early_sink(recorder, on_early_record, waits);
    recorder_add_sink(recorder, on_record, waits);
    return waits;
}

void waits_add_listener(struct waits *waits, wait_listener *listener, void *context)
{
    vector_push(&waits->listeners, (struct listener){listener, context});
}

void waits_finish(struct waits *waits)
{
    wait_tracker_finish(&waits->tracker, recorder_result(waits->recorder)->end_ns);
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    drop_upcoming(waits, UINT64_MAX);
    vector_free(&waits->upcoming);
    vector_free(&waits->listeners);
    vector_free(&waits->calls.calls);
    idmap_free(&waits->threads, free_thread);
    wait_tracker_free(&waits->tracker);
    throttling_free(waits->throttling);
    free(waits->sudo_command);
    free(waits);
}

const struct source *waits_switches(const struct waits *waits)
{
    return waits->switches;
}

const struct stack_table *waits_table(const struct waits *waits)
{
    return stacks_table(waits->stacks);
}

uint64_t waits_tick_ns(const struct waits *waits)
{
    return waits->tick_ns;
}

uint64_t waits_start_ns(const struct waits *waits)
{
    return waits->start_ns;
}

stack_id waits_running_stack(struct waits *waits, int32_t tid, uint64_t since_ns)
{
    const struct thread *thread = idmap_get(&waits->threads, tid);
    return thread && thread->running_ns >= since_ns ? thread->running_stack : EMPTY_STACK;
}
