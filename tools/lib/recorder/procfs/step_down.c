#include "recorder/procfs/step_down.h"

#include <sys/param.h>
#include <unistd.h>

#include "recorder/procfs/detach.h"
#include "recorder/procfs/poller.h"
#include "recorder/procfs/standby.h"
#include "recorder/procfs/switch_rate.h"
#include "recorder/procfs/tasks.h"

/* The highest rates at which every switch is recorded. At the first, that takes 1% of a CPU from
 * the target. Sums of short waits are harder to estimate than long waits, and so worth more. */
enum {
    LONG_WAITS_HZ = 5000,
    SUMS_HZ = 50000
};

#define RETRY_NS (2 * NS_PER_S)

struct thread {
    pid_t pid;
    bool ended;
    uint64_t switch_ns; /* of its latest switch, by either means */
    bool preempted;     /* at that switch */
    uint64_t woken_ns;  /* the first wake-up since then, if wakers are watched; or 0 */
};

struct step_down {
    struct source source;
    struct source *stream;
    struct idmap threads;
    bool with_sums;
    bool kept_exact;      /* by a model */
    bool must_stay_exact; /* there is no schedstat, or some threads are not known */
    struct switch_rate rate;
    uint64_t switches; /* since the rate was last told */

    bool polling;
    struct detachment detachment;
    uint64_t retry_ns;      /* after the events could not be put back */
    struct standby standby; /* its lock guards the poller */
    struct poller poller;
    struct thread_list listed;
    VECTOR(struct record) held;
    /* Of the latest period of polling, and the end of the one before. */
    uint64_t since_ns, until_ns, earlier_until_ns;
    uint64_t polled_ns, rounds, gaps; /* in the periods that are over */
    uint64_t resolution_ns;
};

/* Following the threads. */

static void add_thread(struct step_down *self, const struct record *record)
{
    struct thread *thread = idmap_ensure(&self->threads, record->tid, sizeof *thread);
    thread->pid = record->pid;
    thread->ended &= record->kind != RECORD_COMM; /* an exec can bring the first id back */
}

static void on_early_record(const struct record *record, void *context)
{
    struct step_down *self = context;
    if (record->kind == RECORD_SWITCH && record->source == self->stream) {
        struct thread *thread = idmap_get(&self->threads, record->tid);
        self->switches += !self->polling && record->context_switch.out;
        if (thread && record->time_ns >= thread->switch_ns)
            *thread = (struct thread){.pid = thread->pid,
                                      .ended = thread->ended,
                                      .switch_ns = record->time_ns,
                                      .preempted = record->context_switch.out &&
                                                   record->context_switch.preempted};
    } else if (record->kind == RECORD_WAKE) {
        struct thread *thread = idmap_get(&self->threads, record->wake.woken_tid);
        if (thread && !thread->woken_ns)
            thread->woken_ns = record->time_ns;
    } else if (record->kind == RECORD_GAP) {
        self->must_stay_exact |= recorder_is_task_source(self->source.recorder, record->source);
    } else if (record->kind == RECORD_LOST && record->source == self->stream) {
        self->switches += record->lost.count / 2;
    } else if (record->kind == RECORD_FORK) {
        add_thread(self, record);
    } else if (record->kind == RECORD_EXIT && idmap_get(&self->threads, record->tid)) {
        ((struct thread *)idmap_get(&self->threads, record->tid))->ended = true;
    }
}

/* Threads are removed in time order, since an end can be read before its beginning. */
static void on_record(const struct record *record, void *context)
{
    struct step_down *self = context;
    if (record->kind == RECORD_EXIT)
        free(idmap_remove(&self->threads, record->tid));
    else if (record->kind == RECORD_FORK || (record->kind == RECORD_COMM && record->comm.exec))
        add_thread(self, record);
}

/* Polling. */

static const struct thread_list *list_threads(struct step_down *self)
{
    if (self->detachment.detached)
        return proc_tasks_threads(self->detachment.proc_tasks);
    self->listed.ids.count = 0;
    idmap_each (slot, &self->threads) {
        const struct thread *thread = slot->value;
        if (!thread->ended)
            vector_push(&self->listed.ids, (struct thread_id){thread->pid, (pid_t)slot->key});
    }
    return &self->listed;
}

static void poll_threads(struct step_down *self)
{
    if (!self->detachment.detached)
        self->poller.departures.count = 0; /* the kernel dates each exit itself */
    poller_poll(&self->poller, list_threads(self));
    if (self->detachment.detached && self->poller.departures.count)
        proc_tasks_poll(self->detachment.proc_tasks);
}

/* Polling dates the end of a long wait early, but it must not precede the wake-up. Nor may an
 * estimate be placed among the kernel's own records, which begin again at `until_ns`. */
static void emit_held(struct step_down *self)
{
    uint64_t delivered_ns = recorder_delivered_ns(self->source.recorder);
    uint64_t earliest_ns = MAX(self->since_ns, delivered_ns);
    vector_each (record, &self->held) {
        const struct thread *thread = idmap_get(&self->threads, record->tid);
        if (thread && record->kind == RECORD_SWITCH)
            record->time_ns =
                MAX(record->time_ns,
                    MAX(thread->switch_ns, record->context_switch.out ? 0 : thread->woken_ns + 1));
        record->time_ns = record->kind == RECORD_SCHEDULE
                              ? MAX(record->time_ns, delivered_ns)
                              : MAX(MIN(record->time_ns, self->until_ns), earliest_ns);
        recorder_emit(self->stream, record);
    }
    self->held.count = 0;
}

static uint64_t round_ns(const struct step_down *self)
{
    return self->with_sums ? POLLER_ROUND_NS : POLLER_SLOW_ROUND_NS;
}

/* What is found waits for the next drain, by when the wake-ups before it have been read. */
static void hold_found(struct step_down *self)
{
    vector_each (record, &self->poller.found)
        vector_push(&self->held, *record);
    self->poller.found.count = 0;
    self->switches += self->poller.time_slices;
    self->poller.time_slices = 0;
    uint64_t polled_ns = self->polled_ns + clock_now_ns() - self->since_ns;
    self->resolution_ns = MAX(round_ns(self), polled_ns / (self->rounds + self->poller.round));
}

static void begin_polling(struct step_down *self)
{
    poller_init(&self->poller);
    self->poller.with_sums = self->with_sums;
    self->poller.long_waits_only = !self->with_sums;
    poll_threads(self);
    self->stream->operations->pause(self->stream, true);
    uint64_t paused_ns = clock_now_ns();
    self->stream->operations->drain(self->stream);
    idmap_each (slot, &self->threads)
        if (((struct thread *)slot->value)->preempted)
            poller_take_as_queued(&self->poller, (pid_t)slot->key);
    self->polling = true;
    self->earlier_until_ns = self->until_ns;
    self->since_ns = paused_ns;
    self->until_ns = UINT64_MAX;
    self->resolution_ns = MAX(self->resolution_ns, round_ns(self));
    self->source.drain_period_ns = POLLER_ROUND_NS;
    standby_start(&self->standby, poller_poll_if_overdue, &self->poller);
    if (!self->with_sums && detach_is_possible(&self->detachment)) {
        detach_close_events(&self->detachment);
        detach_follow(&self->detachment, list_threads(self));
    }
}

/* The last round comes after the stream is on, so that no switch falls between the two. */
static void end_polling(struct step_down *self, bool run_goes_on)
{
    if (run_goes_on && self->detachment.detached && !detach_open_events(&self->detachment)) {
        self->retry_ns = clock_now_ns() + RETRY_NS;
        return;
    }
    standby_end(&self->standby);
    self->until_ns = clock_now_ns();
    if (run_goes_on && self->detachment.detached)
        detach_end(&self->detachment);
    else if (run_goes_on)
        self->stream->operations->pause(self->stream, false);
    self->poller.last_round = true;
    poll_threads(self);
    hold_found(self);
    emit_held(self);
    self->polling = false;
    self->polled_ns += self->until_ns - self->since_ns;
    self->rounds += self->poller.round;
    self->gaps += self->poller.gaps;
    self->source.drain_period_ns = 0;
    poller_free(&self->poller);
}

static void keep_polling(struct step_down *self)
{
    emit_held(self);
    pthread_mutex_lock(&self->standby.lock);
    if (clock_now_ns() >= self->poller.due_ns) {
        poll_threads(self);
        standby_set_alarm(&self->standby, poller_overdue_ns(&self->poller));
    }
    hold_found(self);
    uint64_t now_ns = clock_now_ns();
    self->source.drain_period_ns = self->poller.due_ns > now_ns ? self->poller.due_ns - now_ns : 1;
    pthread_mutex_unlock(&self->standby.lock);
}

/* The source. */

static void drain(struct source *source)
{
    struct step_down *self = (struct step_down *)source;
    if (self->polling)
        keep_polling(self);
    bool wanted =
        switch_rate_add(&self->rate, clock_now_ns(), self->switches, self->threads.count) &&
        !self->must_stay_exact && !self->kept_exact;
    self->switches = 0;
    if (wanted && !self->polling)
        begin_polling(self);
    else if (!wanted && self->polling && clock_now_ns() >= self->retry_ns)
        end_polling(self, true);
}

static int start(struct source *source, UNUSED struct error *error)
{
    struct step_down *self = (struct step_down *)source;
    struct target *target = recorder_target(source->recorder);
    *self = (struct step_down){.source = *source,
                               .stream = self->stream,
                               .detachment = self->detachment,
                               .must_stay_exact = access("/proc/self/schedstat", R_OK) < 0,
                               .with_sums = self->with_sums,
                               .kept_exact = self->kept_exact,
                               .rate = {.ordinary_hz = self->with_sums ? SUMS_HZ : LONG_WAITS_HZ,
                                        .last_ns = clock_now_ns()}};
    vector_each (tid, &target->threads.ids)
        add_thread(self,
                   &(struct record){.pid = target_process_of(target, *tid) ?: *tid, .tid = *tid});
    return 0;
}

static void stop(struct source *source)
{
    struct step_down *self = (struct step_down *)source;
    struct notes *notes = recorder_notes(source->recorder);
    if (self->polling)
        end_polling(self, false);
    if (self->polled_ns && !self->with_sums)
        notes_add(notes,
                  "Some waits are estimates: the target switched so often that recording each "
                  "switch would have slowed it, so for %s cst polled its threads every %s. Lengths "
                  "from that time are good to about that much. --exact records every switch.",
                  duration_text(self->polled_ns).text, duration_text(self->resolution_ns).text);
    poller_note_gaps(self->gaps, notes);
}

static void close_source(struct source *source)
{
    struct step_down *self = (struct step_down *)source;
    standby_end(&self->standby);
    self->detachment.detached = false;
    poller_free(&self->poller);
    idmap_free(&self->threads, free);
    vector_free(&self->listed.ids);
    vector_free(&self->held);
}

static void destroy(struct source *source)
{
    free(source);
}

struct source *step_down_add(struct recorder *recorder, struct source *stream)
{
    static const struct source_operations operations = {
        .start = start, .drain = drain, .stop = stop, .close = close_source, .destroy = destroy};
    struct step_down *self = xcalloc(1, sizeof *self);
    self->source = (struct source){.operations = &operations, .name = "procfs"};
    self->stream = stream;
    recorder_follow_tasks(recorder, false);
    detach_init(&self->detachment, stream);
    recorder_add_source(recorder, &self->source);
    recorder_add_early_sink(recorder, on_early_record, self);
    recorder_add_sink(recorder, on_record, self);
    return &self->source;
}

void step_down_want_sums(struct source *source)
{
    ((struct step_down *)source)->with_sums = true;
}

bool step_down_has_sums(const struct source *source)
{
    return ((const struct step_down *)source)->with_sums;
}

void step_down_keep_exact(struct source *source)
{
    ((struct step_down *)source)->kept_exact = true;
}

uint64_t step_down_resolution_ns(const struct source *source, uint64_t from_ns, uint64_t to_ns)
{
    const struct step_down *self = (const struct step_down *)source;
    bool polled =
        from_ns < self->earlier_until_ns || (from_ns <= self->until_ns && to_ns >= self->since_ns);
    return polled ? self->resolution_ns : 0;
}
