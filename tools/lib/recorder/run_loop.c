/* One run, from start to end: wait, drain the sources, deliver what is old enough, repeat. */
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "recorder/recorder_state.h"
#include "recorder/target/process_state.h"

/* A record gets its time a moment before it can be read, and its writer may lose the CPU in
 * between. Records are held back for this long so that such a straggler still finds its place. */
#define HOLD_NS (100 * NS_PER_MS)
/* Copies of stacks are large, so past this many bytes of them the short hold applies. */
#define STACK_BYTES_HELD (6 << 20)
#define SHORT_HOLD_NS (2 * NS_PER_MS)
/* The rings are emptied again after delivering this many. */
#define BATCH_RECORDS 2048
#define IDLE_NS (50 * NS_PER_MS)
#define RELAXED_IDLE_NS (5 * NS_PER_S)
#define PAUSE_NS NS_PER_MS

static void drain_sources(struct recorder *recorder)
{
    bool could_drain = recorder->may_drain;
    recorder->may_drain = false;
    vector_each (source, &recorder->sources)
        if ((*source)->operations->drain)
            (*source)->operations->drain(*source);
    recorder->may_drain = could_drain;
}

bool recorder_keep_watching(struct recorder *recorder)
{
    if (!recorder->may_drain)
        return false;
    drain_sources(recorder);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    return true;
}

static bool deliver_one(struct recorder *recorder, uint64_t horizon_ns)
{
    struct record *record = order_pop(&recorder->order, horizon_ns);
    if (!record)
        return false;
    tasks_observe(&recorder->tasks, record);
    vector_each (sink, &recorder->sinks)
        sink->call(record, sink->context);
    free(record);
    return true;
}

/* `drained_ns` is a time before the last drain began. Returns whether more records are ready. */
static bool deliver_batch(struct recorder *recorder, uint64_t drained_ns)
{
    const struct order *order = &recorder->order;
    for (int count = 0; count < BATCH_RECORDS || order->bytes > BACKLOG_BYTES; count++) {
        uint64_t hold_ns = order->stack_bytes > STACK_BYTES_HELD ? SHORT_HOLD_NS : HOLD_NS;
        if (!deliver_one(recorder, drained_ns - MIN(hold_ns, drained_ns)))
            return false;
    }
    return true;
}

void recorder_catch_up(struct recorder *recorder)
{
    uint64_t now_ns = clock_now_ns();
    drain_sources(recorder);
    while (deliver_one(recorder, now_ns))
        ;
}

static void fire_timers(struct recorder *recorder, uint64_t now_ns)
{
    vector_each (timer, &recorder->timers) {
        if (now_ns < timer->due_ns)
            continue;
        timer->due_ns += ((now_ns - timer->due_ns) / timer->period_ns + 1) * timer->period_ns;
        timer->call(now_ns, timer->context);
    }
    struct timer alarm = recorder->alarm;
    if (alarm.call && now_ns >= alarm.due_ns) {
        recorder->alarm.call = NULL;
        alarm.call(now_ns, alarm.context);
    }
}

static uint64_t deadline_ns(const struct recorder *recorder)
{
    uint64_t duration_ns = recorder->target.spec->duration_ns;
    return duration_ns ? recorder->run.start_ns + duration_ns : UINT64_MAX;
}

static void wait_for_input(struct recorder *recorder)
{
    uint64_t now_ns = clock_now_ns(), idle_ns = recorder->relaxed ? RELAXED_IDLE_NS : IDLE_NS;
    uint64_t wake_ns = MIN(now_ns + idle_ns, deadline_ns(recorder));
    if (recorder->alarm.call)
        wake_ns = MIN(wake_ns, recorder->alarm.due_ns);
    vector_each (timer, &recorder->timers)
        wake_ns = MIN(wake_ns, timer->due_ns);
    vector_each (source, &recorder->sources)
        if ((*source)->drain_period_ns)
            wake_ns = MIN(wake_ns, now_ns + (*source)->drain_period_ns);
    uint64_t wait_ns = wake_ns > now_ns ? wake_ns - now_ns : 0;
    struct timespec timeout = timespec_of(wait_ns);
    if (ppoll(recorder->watched.items, recorder->watched.count, &timeout, NULL) <= 0)
        return;
    /* These would wake the loop for ever. poll passes over a negative descriptor. */
    vector_each (watched, &recorder->watched) {
        bool spent = watched->revents & (POLLHUP | POLLERR | POLLNVAL);
        vector_each (fd, &recorder->target.end_fds)
            spent |= watched->revents && watched->fd == *fd;
        if (spent)
            watched->fd = -1;
    }
}

static bool has_ended(struct recorder *recorder)
{
    struct ending *ending = &recorder->ending;
    bool target_ended = target_has_ended(&recorder->target);
    bool time_up = clock_now_ns() >= deadline_ns(recorder);
    ending_take_signals(ending, &recorder->target);
    if (ending->signal && (target_ended || time_up || ending_is_urgent(ending, &recorder->target)))
        recorder->run.end = RUN_INTERRUPTED;
    else if (target_ended)
        recorder->run.end = RUN_TARGET_ENDED;
    else if (time_up)
        recorder->run.end = RUN_TIME_UP;
    else if (recorder->stop_asked)
        recorder->run.end = RUN_STOPPED;
    else
        return false;
    ending->time_up = recorder->run.end == RUN_TIME_UP;
    return true;
}

static int start(struct recorder *recorder, struct error *error)
{
    struct run *run = &recorder->run;
    struct target *target = &recorder->target;
    *run = (struct run){0};
    recorder->stop_asked = false;
    vector_push(&recorder->watched, (struct pollfd){.fd = process_state_take(), .events = POLLIN});
    if (target->helper.pid) /* it tells of the command's end */
        vector_push(&recorder->watched, (struct pollfd){.fd = target->helper.fd, .events = POLLIN});
    vector_each (fd, &target->end_fds)
        vector_push(&recorder->watched, (struct pollfd){.fd = *fd, .events = POLLIN});

    run->cpu_time_known =
        target_is_launched(target->spec) || target_cpu_time(target, &run->user_ns, &run->system_ns);
    run->start_wall_ns = clock_wall_ns();
    run->start_ns = clock_now_ns();
    vector_each (timer, &recorder->timers)
        timer->due_ns = run->start_ns + timer->period_ns;
    vector_each (source, &recorder->sources)
        if ((*source)->operations->start && (*source)->operations->start(*source, error) < 0)
            return -1;
    vector_each (hook, &recorder->start_hooks)
        hook->call(hook->context);
    /* After the events are on, so that nothing falls between /proc's list and the kernel's. */
    if (recorder->tasks.source && !target_is_launched(target->spec))
        vector_each (pid, &target->processes.ids)
            tasks_announce(&recorder->tasks, *pid, run->start_ns);
    /* cst is no target, yet it runs on the CPUs that -a watches. */
    if (recorder->tasks.source && target->spec->all_cpus && target_uses_perf(target->spec))
        tasks_announce(&recorder->tasks, getpid(), run->start_ns);
    return target_release(target, error);
}

static void finish(struct recorder *recorder)
{
    struct run *run = &recorder->run;
    uint64_t user_ns, system_ns;
    run->end_ns = clock_now_ns();
    run->exit_status = ending_exit_status(&recorder->ending, &recorder->target);
    ending_add_notes(&recorder->ending, &recorder->target, recorder->notes);
    scopes_note_exhaustion(recorder->notes);
    vector_each (source, &recorder->sources)
        if ((*source)->operations->stop)
            (*source)->operations->stop(*source);
    run->cpu_time_known &= target_cpu_time(&recorder->target, &user_ns, &system_ns);
    run->user_ns = run->cpu_time_known ? user_ns - run->user_ns : 0;
    run->system_ns = run->cpu_time_known ? system_ns - run->system_ns : 0;

    while (deliver_one(recorder, UINT64_MAX))
        ;
    if (recorder->tasks.source && recorder->tasks.source->lost)
        notes_add(recorder->notes,
                  "Lost: %s records of new threads and mappings, so some names are unknown.",
                  with_commas(recorder->tasks.source->lost).text);
    if (recorder->order.late)
        notes_add(recorder->notes, "%s record%s came too late to be put in time order.",
                  with_commas(recorder->order.late).text, plural(recorder->order.late));
}

int recorder_run(struct recorder *recorder, struct error *error)
{
    if (start(recorder, error) < 0)
        return -1;
    recorder->may_drain = true;
    for (bool behind = false;;) {
        if (!behind && !recorder->stop_asked)
            wait_for_input(recorder);
        if (has_ended(recorder))
            break;
        uint64_t now_ns = clock_now_ns();
        drain_sources(recorder);
        behind = deliver_batch(recorder, now_ns);
        fire_timers(recorder, clock_now_ns());
    }
    recorder->may_drain = false;
    finish(recorder);
    return 0;
}
