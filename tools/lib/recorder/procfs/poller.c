#include "recorder/procfs/poller.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "recorder/procfs/inference.h"

enum {
    PERIOD_PER_COST = 10 /* rounds are spaced out so that they take a tenth of a CPU at most */
};

/* A round that is later than this cannot date a switch by the clock. */
#define TOLERANCE_NS (20 * NS_PER_MS)
#define LONG_WAIT_NS (20 * NS_PER_MS)

struct thread {
    struct thread_id id;
    int schedule_fd, stat_fd; /* or -1 */
    uint64_t round;           /* the last in which it was alive */
    bool unconfirmed;         /* it was there at the start, and no switch of it has been emitted */
    char state;
    struct inference inference;
};

/* False if it has ended. A thread that has slept since the last poll costs a single read. */
static bool read_thread(struct thread *thread, struct reading *reading)
{
    char line[PROCFS_LINE_BYTES];
    struct thread_id id = thread->id;
    *reading = (struct reading){.began_ns = clock_now_ns(), .asleep = true};
    if (!procfs_schedule_again(id.pid, id.tid, &thread->schedule_fd, &reading->schedule))
        return false;
    const struct task_schedule *before = &thread->inference.last.schedule;
    bool moved = reading->schedule.time_slices != before->time_slices ||
                 reading->schedule.running_ns != before->running_ns;
    if (moved || thread->inference.state != INFERRED_ASLEEP) {
        const char *name_end = procfs_read_again(id.pid, id.tid, "stat", &thread->stat_fd, line)
                                   ? strrchr(line, ')')
                                   : NULL;
        if (!name_end || strchr("ZX", name_end[2]))
            return false;
        /* A brief ptrace stop is caused by the sampler, so it does not count as a sleep. */
        reading->asleep = name_end[2] == 't' ? thread->state == 't' && !moved : name_end[2] != 'R';
        thread->state = name_end[2];
    }
    reading->ended_ns = clock_now_ns();
    return true;
}

static void emit(struct poller *poller, struct thread *thread, struct record record,
                 uint64_t time_ns)
{
    record.pid = thread->id.pid;
    record.tid = thread->id.tid;
    record.cpu = -1;
    record.time_ns = time_ns;
    vector_push(&poller->found, record);
}

static void emit_switch(struct poller *poller, struct thread *thread, struct inferred_switch found)
{
    struct record record = {.kind = RECORD_SWITCH,
                            .context_switch = {.out = found.state != INFERRED_RUNNING,
                                               .preempted = found.state == INFERRED_QUEUED,
                                               .likely_ns = found.likely_ns}};
    emit(poller, thread, record, found.time_ns);
    poller->time_slices_seen += found.state == INFERRED_RUNNING;
    thread->unconfirmed = false;
}

static void emit_state(struct poller *poller, struct thread *thread, enum inferred_state state,
                       uint64_t time_ns)
{
    emit_switch(poller, thread, (struct inferred_switch){.state = state, .time_ns = time_ns});
}

static void emit_gap(struct poller *poller, struct thread *thread, uint64_t from_ns,
                     uint64_t until_ns)
{
    emit(poller, thread, (struct record){.kind = RECORD_GAP, .gap.until_ns = until_ns}, from_ns);
    poller->gaps++;
}

static void emit_sums(struct poller *poller, struct thread *thread,
                      const struct task_schedule *before, const struct reading *now)
{
    struct record record = {
        .kind = RECORD_SCHEDULE,
        .schedule = {.running_ns = now->schedule.running_ns - before->running_ns,
                     .queued_ns = now->schedule.queued_ns - before->queued_ns,
                     .time_slices = now->schedule.time_slices - before->time_slices,
                     .first = poller->round == 1,
                     .last = poller->last_round}};
    bool grew =
        record.schedule.running_ns || record.schedule.queued_ns || record.schedule.time_slices;
    if (poller->with_sums && (grew || record.schedule.first || record.schedule.last))
        emit(poller, thread, record, now->ended_ns);
}

static void begin_thread(struct poller *poller, struct thread *thread,
                         const struct reading *reading)
{
    thread->inference =
        (struct inference){.last = *reading,
                           .since_ns = reading->began_ns,
                           .state = reading->asleep ? INFERRED_ASLEEP : INFERRED_RUNNING};
    thread->unconfirmed = poller->round == 1;
    if (thread->unconfirmed)
        return;
    poller->time_slices += reading->schedule.time_slices;
    emit_state(poller, thread, INFERRED_RUNNING, reading->began_ns);
    if (reading->asleep)
        emit_state(poller, thread, INFERRED_ASLEEP, reading->began_ns);
}

static void poll_thread(struct poller *poller, struct thread_id id)
{
    struct thread *thread = idmap_ensure(&poller->threads, id.tid, sizeof *thread);
    if (!thread->id.tid)
        *thread = (struct thread){.id = id, .schedule_fd = -1, .stat_fd = -1};
    struct reading reading, before = thread->inference.last;
    if (!read_thread(thread, &reading))
        return;
    thread->round = poller->round;
    /* After an exec by another thread, the first one's id stands for that thread. */
    if (!before.began_ns || reading.schedule.time_slices < before.schedule.time_slices ||
        reading.schedule.running_ns < before.schedule.running_ns) {
        begin_thread(poller, thread, &reading);
        bool is_newborn = !before.began_ns && poller->round > 1;
        emit_sums(poller, thread, is_newborn ? &before.schedule : &reading.schedule, &reading);
        return;
    }
    poller->time_slices += reading.schedule.time_slices - before.schedule.time_slices;
    struct inferred found =
        inference_add(&thread->inference, &reading, poller->period_ns + TOLERANCE_NS);
    if (found.gap)
        emit_gap(poller, thread, before.began_ns, reading.ended_ns);
    for (size_t i = 0; i < found.count; i++)
        emit_switch(poller, thread, found.switches[i]);
    /* A model reads /proc itself at the start, and may have found the thread in a short sleep. */
    if (thread->unconfirmed && thread->inference.state == INFERRED_RUNNING)
        emit_state(poller, thread, INFERRED_RUNNING, before.ended_ns);
    emit_sums(poller, thread, &before.schedule, &reading);
    poller->in_long_wait |= thread->inference.state != INFERRED_RUNNING && !thread->unconfirmed &&
                            thread->inference.since_ns + LONG_WAIT_NS < reading.began_ns;
}

static void free_thread(void *value)
{
    struct thread *thread = value;
    if (thread->schedule_fd >= 0)
        close(thread->schedule_fd);
    if (thread->stat_fd >= 0)
        close(thread->stat_fd);
    free(thread);
}

/* A thread has to run in order to end. That is dated early, so as to precede its RECORD_EXIT. */
static void end_missing_threads(struct poller *poller)
{
    struct pid_list gone = {0};
    uint64_t now_ns = clock_now_ns();
    idmap_each (slot, &poller->threads) {
        struct thread *thread = slot->value;
        uint64_t seen_ns = thread->inference.last.began_ns;
        if (thread->round == poller->round)
            continue;
        vector_push(&gone.ids, thread->id.tid);
        if (!seen_ns)
            continue;
        if (now_ns - seen_ns > poller->period_ns + TOLERANCE_NS) {
            emit_gap(poller, thread, seen_ns, now_ns);
            continue;
        }
        if (thread->inference.state != INFERRED_RUNNING)
            emit_state(poller, thread, INFERRED_RUNNING, seen_ns);
        vector_push(&poller->departures, (struct departure){thread->id, now_ns});
    }
    vector_each (tid, &gone.ids)
        free_thread(idmap_remove(&poller->threads, *tid));
    vector_free(&gone.ids);
}

/* An exit is dated when the list of threads is next read. If that comes late, the thread must not
 * count as running until then. */
static void cover_late_exits(struct poller *poller)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = 0;
    vector_each (gone, &poller->departures) {
        bool listed = false;
        vector_each (id, &poller->live.ids)
            listed |= id->tid == gone->id.tid;
        if (now_ns - gone->time_ns > poller->period_ns + TOLERANCE_NS)
            emit_gap(poller, &(struct thread){.id = gone->id}, gone->time_ns, now_ns);
        else if (listed)
            poller->departures.items[kept++] = *gone;
    }
    poller->departures.count = kept;
}

void poller_poll_again(struct poller *poller)
{
    uint64_t now_ns = clock_now_ns(), used_ns = clock_own_cpu_ns();
    poller->round++;
    poller->in_long_wait = false;
    vector_each (id, &poller->live.ids)
        poll_thread(poller, *id);
    end_missing_threads(poller);
    used_ns = clock_own_cpu_ns() - used_ns;
    poller->cost_ns += used_ns;
    poller->round_cost_ns = (poller->round_cost_ns * 7 + used_ns) / 8;
    /* A wait's start is off by half a round at most, and its end by a whole one. */
    bool slow = poller->long_waits_only && !poller->in_long_wait;
    poller->period_ns =
        MAX(slow ? POLLER_SLOW_ROUND_NS : POLLER_ROUND_NS, poller->round_cost_ns * PERIOD_PER_COST);
    poller->due_ns = now_ns + poller->period_ns;
}

void poller_poll(struct poller *poller, const struct thread_list *threads)
{
    poller->live.ids.count = 0;
    vector_each (id, &threads->ids)
        vector_push(&poller->live.ids, *id);
    poller_poll_again(poller);
    cover_late_exits(poller);
}

uint64_t poller_overdue_ns(const struct poller *poller)
{
    return poller->due_ns + POLLER_ROUND_NS;
}

uint64_t poller_poll_if_overdue(void *context)
{
    struct poller *poller = context;
    if (clock_now_ns() >= poller_overdue_ns(poller))
        poller_poll_again(poller);
    return poller_overdue_ns(poller);
}

void poller_take_as_queued(struct poller *poller, pid_t tid)
{
    struct thread *thread = idmap_get(&poller->threads, tid);
    if (thread && thread->inference.state == INFERRED_RUNNING)
        thread->inference.state = INFERRED_QUEUED;
}

void poller_note_gaps(uint64_t gaps, struct notes *notes)
{
    if (gaps)
        notes_add(notes,
                  "Lost: cst was itself held up, which left %s gap%s in what is known of a thread. "
                  "A wait that began or ended in one is given as at least the part that was seen.",
                  with_commas(gaps).text, plural(gaps));
}

void poller_init(struct poller *poller)
{
    *poller = (struct poller){0};
}

void poller_free(struct poller *poller)
{
    idmap_free(&poller->threads, free_thread);
    vector_free(&poller->live.ids);
    vector_free(&poller->found);
    vector_free(&poller->departures);
}
