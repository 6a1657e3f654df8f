#include "capture/interval_tracker.h"

#include <stdlib.h>
#include <sys/param.h>

struct thread {
    int32_t pid;
    bool open;
    struct stored_stretch stretch;
    uint64_t last_mark_ns, gap_until_ns;
};

static void close_stretch(struct stretch_tracker *tracker, struct thread *thread, uint64_t end_ns,
                          bool cut)
{
    if (!thread->open)
        return;
    thread->open = false;
    thread->stretch.end_ns = MAX(end_ns, thread->stretch.begin_ns);
    thread->stretch.cut = cut;
    tracker->ended(&thread->stretch, tracker->context);
}

static void forget_thread(struct stretch_tracker *tracker, int32_t tid, uint64_t end_ns)
{
    struct thread *thread = idmap_get(&tracker->threads, tid);
    if (!thread)
        return;
    close_stretch(tracker, thread, end_ns ?: thread->last_mark_ns, true);
    /* A gap begins at the last read, which may be before the thread began or called exec. */
    if (thread->gap_until_ns <= MAX(end_ns, thread->last_mark_ns))
        free(idmap_remove(&tracker->threads, tid));
}

/* The id's earlier owner ended unseen, at some time after its last mark. */
static void reuse_id(struct stretch_tracker *tracker, int32_t tid)
{
    forget_thread(tracker, tid, 0);
}

static void open_stretch(struct stretch_tracker *tracker, struct thread *thread,
                         const struct record *begin)
{
    thread->open = true;
    thread->stretch = (struct stored_stretch){
        .thread = tracker->thread_id(begin->pid, begin->tid, tracker->context),
        .id_high = begin->mark.id_high,
        .id_low = begin->mark.id_low,
        .begin_ns = begin->time_ns};
}

static void add_mark(struct stretch_tracker *tracker, const struct record *mark)
{
    struct thread *thread = idmap_get(&tracker->threads, mark->tid);
    if (thread && thread->pid && thread->pid != mark->pid)
        reuse_id(tracker, mark->tid);
    thread = idmap_ensure(&tracker->threads, mark->tid, sizeof *thread);
    thread->pid = mark->pid;
    thread->last_mark_ns = mark->time_ns;
    if (!mark_bounds_request(mark->mark.kind))
        return;

    tracker->stray_ends += mark->mark.kind == MARK_REQUEST_END && !thread->open;
    close_stretch(tracker, thread, mark->time_ns, false);
    if (mark->mark.kind == MARK_REQUEST_BEGIN)
        open_stretch(tracker, thread, mark);
    /* Within a gap, the very next mark may be among the missing. */
    if (mark->time_ns < MAX(thread->gap_until_ns, tracker->gap_until_ns))
        close_stretch(tracker, thread, mark->time_ns, true);
}

static void add_gap(struct stretch_tracker *tracker, const struct record *gap)
{
    uint64_t *until_ns = &tracker->gap_until_ns;
    if (gap->tid > 0) {
        struct thread *thread = idmap_ensure(&tracker->threads, gap->tid, sizeof *thread);
        close_stretch(tracker, thread, gap->time_ns, true);
        until_ns = &thread->gap_until_ns;
    } else {
        idmap_each (slot, &tracker->threads)
            close_stretch(tracker, slot->value, gap->time_ns, true);
    }
    *until_ns = MAX(*until_ns, gap->gap.until_ns);
}

void stretch_tracker_add(struct stretch_tracker *tracker, const struct record *record)
{
    if (record->kind == RECORD_MARK)
        add_mark(tracker, record);
    else if (record->kind == RECORD_GAP)
        add_gap(tracker, record);
    else if (record->kind == RECORD_EXIT || (record->kind == RECORD_COMM && record->comm.exec))
        forget_thread(tracker, record->tid, record->time_ns);
    else if (record->kind == RECORD_FORK)
        reuse_id(tracker, record->tid);
}

bool stretch_tracker_in_request(const struct stretch_tracker *tracker, int32_t tid)
{
    const struct thread *thread = idmap_get(&tracker->threads, tid);
    return thread && thread->open;
}

void stretch_tracker_finish(struct stretch_tracker *tracker, uint64_t end_ns)
{
    idmap_each (slot, &tracker->threads)
        close_stretch(tracker, slot->value, end_ns, true);
    stretch_tracker_free(tracker);
}

void stretch_tracker_free(struct stretch_tracker *tracker)
{
    idmap_free(&tracker->threads, free);
    tracker->gap_until_ns = 0;
}
