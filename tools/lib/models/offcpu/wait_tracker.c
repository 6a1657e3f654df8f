#include "models/offcpu/wait_tracker.h"

struct thread {
    bool waiting;
    bool presumed; /* it was runnable when adopted: only a switch onto a CPU proves a wait */
    uint64_t gap_until_ns; /* of its own latest gap */
    struct wait wait;
};

static struct thread *begin_wait(struct wait_tracker *tracker, struct wait wait)
{
    struct thread *thread = idmap_ensure(&tracker->threads, wait.tid, sizeof *thread);
    wait.kind = wait.blocked ? WAIT_UNKNOWN : WAIT_CPU;
    wait.began_in_gap = thread->gap_until_ns && wait.start_ns <= thread->gap_until_ns;
    wait.began_earlier |= wait.began_in_gap;
    *thread = (struct thread){.waiting = true, .wait = wait};
    return thread;
}

static void end_wait(struct wait_tracker *tracker, struct thread *thread, uint64_t end_ns)
{
    struct wait *wait = &thread->wait;
    /* Within a gap the thread may have run, any number of times. */
    bool measured = thread->waiting && wait->start_ns >= tracker->gap_until_ns;
    bool dropped = thread->waiting && !measured;
    thread->waiting = false;
    wait->duration_ns = end_ns > wait->start_ns ? end_ns - wait->start_ns : 0;
    if (measured && !(thread->presumed && wait->unfinished))
        tracker->ended(wait, tracker->context);
    else if (dropped && tracker->dropped)
        tracker->dropped(wait, tracker->context);
}

void wait_tracker_adopt(struct wait_tracker *tracker, int32_t pid, int32_t tid, bool asleep,
                        uint64_t time_ns)
{
    struct wait wait = {pid, tid, -1, time_ns, .blocked = asleep, .began_earlier = true};
    begin_wait(tracker, wait)->presumed = !asleep;
}

static void add_switch(struct wait_tracker *tracker, const struct record *record)
{
    if (record->context_switch.out) {
        begin_wait(tracker, (struct wait){record->pid, record->tid, record->cpu, record->time_ns,
                                          .blocked = !record->context_switch.preempted});
        return;
    }
    struct thread *thread = idmap_get(&tracker->threads, record->tid);
    if (thread) {
        thread->wait.cpu = record->cpu;
        end_wait(tracker, thread, record_switch_ns(record));
    }
}

/* What was seen of a wait on either side of the gap is a lower bound of its length. */
static void add_thread_gap(struct wait_tracker *tracker, const struct record *gap)
{
    struct thread *thread = idmap_ensure(&tracker->threads, gap->tid, sizeof *thread);
    thread->wait.unfinished = thread->wait.ended_in_gap = true;
    end_wait(tracker, thread, gap->time_ns);
    thread->gap_until_ns = gap->gap.until_ns;
}

void wait_tracker_add(struct wait_tracker *tracker, const struct record *record)
{
    /* A thread that has been reaped has no id left for its last switch. */
    if (record->kind == RECORD_SWITCH && record->tid > 0)
        add_switch(tracker, record);
    else if (record->kind == RECORD_EXIT)
        free(idmap_remove(&tracker->threads, record->tid));
    else if (record->kind == RECORD_GAP && record->tid > 0)
        add_thread_gap(tracker, record);
    else if (record->kind == RECORD_GAP && record->gap.until_ns > tracker->gap_until_ns)
        tracker->gap_until_ns = record->gap.until_ns;
}

const struct wait *wait_tracker_current(const struct wait_tracker *tracker, int32_t tid)
{
    const struct thread *thread = idmap_get(&tracker->threads, tid);
    return thread && thread->waiting ? &thread->wait : NULL;
}

static int compare_threads(const void *a, const void *b)
{
    return COMPARE(((const struct thread *)a)->wait.tid, ((const struct thread *)b)->wait.tid);
}

void wait_tracker_finish(struct wait_tracker *tracker, uint64_t end_ns)
{
    VECTOR(struct thread) threads = {0};
    idmap_each (slot, &tracker->threads)
        vector_push(&threads, *(struct thread *)slot->value);
    vector_sort(&threads, compare_threads);
    vector_each (thread, &threads) {
        thread->wait.unfinished = true;
        end_wait(tracker, thread, end_ns);
    }
    vector_free(&threads);
    wait_tracker_free(tracker);
}

void wait_tracker_free(struct wait_tracker *tracker)
{
    idmap_free(&tracker->threads, free);
    tracker->gap_until_ns = 0;
}
