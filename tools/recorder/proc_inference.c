#include "recorder/proc_inference.h"

#include <sys/param.h>

#include "base/clock.h"

/* A running thread's time is brought up to date at each scheduler tick, at most 10 ms apart. */
#define STANDSTILL_NS (12 * NS_PER_MS)
#define SHORTEST_QUEUE_NS (100 * NS_PER_US)

static void change(struct inference *thread, struct inferred *result, enum inferred_state state,
                   uint64_t time_ns)
{
    if (state == thread->state)
        return;
    thread->state = state;
    thread->since_ns = MAX(time_ns, thread->since_ns);
    result->switches[result->count].state = state;
    result->switches[result->count++].time_ns = thread->since_ns;
}

/* The thread has run since the last look; `used` is what its accounts have grown by. */
static void add_progress(struct inference *thread, struct inferred *result, const struct look *now,
                         struct task_schedule used, uint64_t late_ns)
{
    uint64_t from_ns = thread->last.began_ns, span_ns = now->ended_ns - from_ns;
    uint64_t in_ns = from_ns + span_ns / 2, out_ns = in_ns;
    bool was_running = thread->state == INFERRED_RUNNING;
    if (span_ns > late_ns) {
        uint64_t awake_ns = MIN(span_ns, used.running_ns + (was_running ? used.queued_ns : 0));
        bool one_switch = used.turns + now->asleep <= 1 && was_running == now->asleep;
        result->gap = !one_switch && span_ns - awake_ns > late_ns;
        in_ns = result->gap ? now->ended_ns : now->ended_ns - awake_ns;
        out_ns = result->gap || !was_running ? now->ended_ns : from_ns + awake_ns;
        used.queued_ns = 0; /* it may be the sum of many waits */
    }
    if (result->gap) {
        thread->state = INFERRED_QUEUED; /* unknown, so whatever it is now gets reported */
    } else if (was_running && used.queued_ns >= SHORTEST_QUEUE_NS) {
        change(thread, result, INFERRED_QUEUED, in_ns - MIN(used.queued_ns, in_ns));
    }
    if (!result->gap || !now->asleep)
        change(thread, result, INFERRED_RUNNING, in_ns);
    if (now->asleep)
        change(thread, result, INFERRED_ASLEEP, out_ns);
    thread->progress_ns = now->began_ns;
}

struct inferred inference_add(struct inference *thread, const struct look *now, uint64_t late_ns)
{
    const struct task_schedule *before = &thread->last.schedule;
    struct task_schedule used = {.running_ns = now->schedule.running_ns - before->running_ns,
                                 .queued_ns = now->schedule.queued_ns - before->queued_ns,
                                 .turns = now->schedule.turns - before->turns};
    struct inferred result = {0};
    thread->progress_ns = thread->progress_ns ?: thread->last.began_ns;
    /* A thread shows as asleep a moment before it leaves the CPU and its time is added up. */
    bool dozing_off = thread->state == INFERRED_ASLEEP && now->asleep && !used.turns;
    if (((used.running_ns || used.turns) && !dozing_off) ||
        (now->asleep && thread->state != INFERRED_ASLEEP))
        add_progress(thread, &result, now, used, late_ns);
    else if (thread->state == INFERRED_RUNNING &&
             now->began_ns > thread->progress_ns + STANDSTILL_NS)
        change(thread, &result, INFERRED_QUEUED, thread->progress_ns);
    thread->last = *now;
    return result;
}
