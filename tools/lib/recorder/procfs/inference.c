#include "recorder/procfs/inference.h"

#include <sys/param.h>

#include "base/clock.h"

/* A running thread's time is brought up to date at each scheduler tick, at most 10 ms apart. */
#define SCHEDULER_TICK_NS (10 * NS_PER_MS)
#define STANDSTILL_NS (SCHEDULER_TICK_NS + 2 * NS_PER_MS)
#define LONG_WAIT_NS (20 * NS_PER_MS)
#define SHORTEST_QUEUE_NS (100 * NS_PER_US)

static void change(struct inference *thread, struct inferred *result, enum inferred_state state,
                   uint64_t time_ns)
{
    if (state == thread->state)
        return;
    thread->state = state;
    thread->since_ns = MAX(time_ns, thread->since_ns);
    result->switches[result->count++] =
        (struct inferred_switch){.state = state, .time_ns = thread->since_ns};
}

static void put_ahead(struct inferred_switch *end_of_wait, uint64_t earliest_ns)
{
    end_of_wait->likely_ns = end_of_wait->time_ns;
    end_of_wait->time_ns = earliest_ns;
}

struct dates {
    uint64_t in_ns, out_ns; /* each counts only if there is such a switch */
    bool known;
};

static struct dates date_by_clock(const struct inference *thread, const struct reading *now)
{
    uint64_t from_ns = thread->last.began_ns;
    bool ends_long_wait =
        thread->state != INFERRED_RUNNING && thread->since_ns + LONG_WAIT_NS <= from_ns;
    uint64_t time_ns = ends_long_wait ? from_ns : from_ns + (now->ended_ns - from_ns) / 2;
    return (struct dates){time_ns, time_ns, true};
}

/* For a poll that came late. The scheduler's accounts are sums, so they date a switch only if there
 * was just one, or if they leave little time unexplained. */
static struct dates date_by_accounts(const struct inference *thread, const struct reading *now,
                                     struct task_schedule used, uint64_t late_ns)
{
    uint64_t from_ns = thread->last.began_ns, span_ns = now->ended_ns - from_ns;
    uint64_t running_ns = MIN(span_ns, used.running_ns);
    if (thread->state == INFERRED_RUNNING) {
        uint64_t awake_ns = MIN(span_ns, running_ns + used.queued_ns);
        bool one_queue = used.time_slices <= 1 || used.queued_ns <= late_ns;
        return (struct dates){from_ns + MIN(span_ns, used.queued_ns), from_ns + awake_ns,
                              !used.time_slices || (one_queue && span_ns - awake_ns <= late_ns)};
    }
    uint64_t in_ns = now->ended_ns - MIN(span_ns, running_ns + SCHEDULER_TICK_NS);
    bool one_switch = used.time_slices <= 1 && !now->asleep && thread->state == INFERRED_ASLEEP;
    if (thread->state == INFERRED_QUEUED && used.time_slices == 1 && !now->asleep)
        return (struct dates){MIN(MAX(thread->since_ns + used.queued_ns, from_ns), in_ns), 0, true};
    return (struct dates){in_ns, now->ended_ns, one_switch || span_ns - running_ns <= late_ns};
}

/* The thread has run since the last poll; `used` is what its accounts have grown by. */
static void add_progress(struct inference *thread, struct inferred *result,
                         const struct reading *now, struct task_schedule used, uint64_t late_ns)
{
    bool late = now->ended_ns - thread->last.began_ns > late_ns;
    bool seen_twice = thread->state != INFERRED_RUNNING && thread->unchanged;
    struct dates dates =
        late ? date_by_accounts(thread, now, used, late_ns) : date_by_clock(thread, now);
    thread->progress_ns = now->began_ns;
    if (!dates.known) {
        result->gap = true;
        thread->state = INFERRED_QUEUED; /* so that whichever follows is a change */
        change(thread, result, now->asleep ? INFERRED_ASLEEP : INFERRED_RUNNING, now->ended_ns);
        return;
    }
    if (thread->state == INFERRED_RUNNING && used.queued_ns >= SHORTEST_QUEUE_NS)
        change(thread, result, INFERRED_QUEUED, dates.in_ns - MIN(used.queued_ns, dates.in_ns));
    change(thread, result, INFERRED_RUNNING, dates.in_ns);
    if (seen_twice && !late)
        put_ahead(&result->switches[0], thread->last.began_ns);
    if (now->asleep)
        change(thread, result, INFERRED_ASLEEP, dates.out_ns);
}

struct inferred inference_add(struct inference *thread, const struct reading *now, uint64_t late_ns)
{
    const struct task_schedule *before = &thread->last.schedule;
    struct task_schedule used = {.running_ns = now->schedule.running_ns - before->running_ns,
                                 .queued_ns = now->schedule.queued_ns - before->queued_ns,
                                 .time_slices = now->schedule.time_slices - before->time_slices};
    struct inferred result = {0};
    thread->progress_ns = thread->progress_ns ?: thread->last.began_ns;
    /* A thread shows as asleep a moment before it leaves the CPU and its time is added up. */
    bool leaving_cpu = thread->state == INFERRED_ASLEEP && now->asleep && !used.time_slices;
    if (((used.running_ns || used.time_slices) && !leaving_cpu) ||
        (now->asleep && thread->state != INFERRED_ASLEEP))
        add_progress(thread, &result, now, used, late_ns);
    else if (thread->state == INFERRED_RUNNING &&
             now->began_ns > thread->progress_ns + STANDSTILL_NS)
        change(thread, &result, INFERRED_QUEUED, thread->progress_ns);
    thread->last = *now;
    thread->unchanged = !result.count;
    return result;
}
