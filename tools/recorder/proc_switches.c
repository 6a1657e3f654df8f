#include "recorder/proc_switches.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "recorder/perf_stream.h"
#include "recorder/proc_inference.h"
#include "recorder/proc_standby.h"

enum {
    SWITCH_RING_BYTES = 2 << 20,
    REST_PER_COST = 10, /* rounds are spaced out so that they take a tenth of a CPU at most */
    LINE_BYTES = 128
};

#define ROUND_NS (2 * NS_PER_MS)
/* A round that is later than this cannot date a switch by the clock. */
#define TOLERANCE_NS (20 * NS_PER_MS)

struct thread {
    struct thread_id id;
    int schedule_fd, stat_fd; /* or -1 */
    uint64_t round;           /* the last in which it was alive */
    bool unconfirmed;         /* it was there at the start, and no switch of it has been emitted */
    char state;
    struct inference inference;
};

/* A thread that has ended, and whose RECORD_EXIT is still to come. */
struct departure {
    struct thread_id id;
    uint64_t time_ns;
};

struct proc_switches {
    struct source source;
    uint64_t resolution_ns;
    struct standby standby; /* its lock guards all that follows */
    struct thread_list live;
    VECTOR(struct record) found; /* and not yet emitted */
    VECTOR(struct departure) departures;
    struct idmap threads;
    int fd_limit; /* descriptors above this are not kept open */
    uint64_t round, due_ns, period_ns, round_cost_ns;
    uint64_t cost_ns, turns, turns_seen, gaps;
};

static bool read_line(const struct proc_switches *poller, struct thread_id id, const char *name,
                      int *fd, char *line)
{
    if (*fd < 0) {
        snprintf(line, LINE_BYTES, "/proc/%d/task/%d/%s", id.pid, id.tid, name);
        *fd = open(line, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, line, LINE_BYTES - 1, 0);
    if (*fd > poller->fd_limit) {
        close(*fd);
        *fd = -1;
    }
    line[MAX(length, 0)] = '\0';
    return length > 0;
}

/* False if it has ended. A sleeper that has had no turn costs a single read. */
static bool look_at(const struct proc_switches *poller, struct thread *thread, struct look *look)
{
    char line[LINE_BYTES], *next = line;
    *look = (struct look){.began_ns = clock_now_ns(), .asleep = true};
    if (!read_line(poller, thread->id, "schedstat", &thread->schedule_fd, line))
        return false;
    look->schedule.running_ns = strtoull(next, &next, 10);
    look->schedule.queued_ns = strtoull(next, &next, 10);
    look->schedule.turns = strtoull(next, &next, 10);
    const struct task_schedule *before = &thread->inference.last.schedule;
    bool moved =
        look->schedule.turns != before->turns || look->schedule.running_ns != before->running_ns;
    if (moved || thread->inference.state != INFERRED_ASLEEP) {
        const char *name_end = read_line(poller, thread->id, "stat", &thread->stat_fd, line)
                                   ? strrchr(line, ')')
                                   : NULL;
        if (!name_end || strchr("ZX", name_end[2]))
            return false;
        /* A moment's stop for a tracer is the sampler's doing, and none of the program's. */
        look->asleep = name_end[2] == 't' ? thread->state == 't' && !moved : name_end[2] != 'R';
        thread->state = name_end[2];
    }
    look->ended_ns = clock_now_ns();
    return true;
}

static void emit(struct proc_switches *poller, struct thread *thread, struct record record,
                 uint64_t time_ns)
{
    record.pid = thread->id.pid;
    record.tid = thread->id.tid;
    record.cpu = -1;
    record.time_ns = time_ns;
    vector_push(&poller->found, record);
}

static void emit_switch(struct proc_switches *poller, struct thread *thread,
                        enum inferred_state state, uint64_t time_ns)
{
    struct record record = {.kind = RECORD_SWITCH,
                            .context_switch = {.out = state != INFERRED_RUNNING,
                                               .preempted = state == INFERRED_QUEUED}};
    emit(poller, thread, record, time_ns);
    poller->turns_seen += state == INFERRED_RUNNING;
    thread->unconfirmed = false;
}

static void emit_gap(struct proc_switches *poller, struct thread *thread, uint64_t from_ns,
                     uint64_t until_ns)
{
    emit(poller, thread, (struct record){.kind = RECORD_GAP, .gap.until_ns = until_ns}, from_ns);
    poller->gaps++;
}

static void begin_thread(struct proc_switches *poller, struct thread *thread,
                         const struct look *look)
{
    thread->inference =
        (struct inference){.last = *look,
                           .since_ns = look->began_ns,
                           .state = look->asleep ? INFERRED_ASLEEP : INFERRED_RUNNING};
    thread->unconfirmed = poller->round == 1;
    if (thread->unconfirmed)
        return;
    poller->turns += look->schedule.turns;
    emit_switch(poller, thread, INFERRED_RUNNING, look->began_ns);
    if (look->asleep)
        emit_switch(poller, thread, INFERRED_ASLEEP, look->began_ns);
}

static void poll_thread(struct proc_switches *poller, struct thread_id id)
{
    struct thread *thread = idmap_ensure(&poller->threads, id.tid, sizeof *thread);
    if (!thread->id.tid)
        *thread = (struct thread){.id = id, .schedule_fd = -1, .stat_fd = -1};
    struct look look, before = thread->inference.last;
    if (!look_at(poller, thread, &look))
        return;
    thread->round = poller->round;
    /* After an exec by another thread, the first one's id stands for that thread. */
    if (!before.began_ns || look.schedule.turns < before.schedule.turns ||
        look.schedule.running_ns < before.schedule.running_ns) {
        begin_thread(poller, thread, &look);
        return;
    }
    poller->turns += look.schedule.turns - before.schedule.turns;
    struct inferred found =
        inference_add(&thread->inference, &look, poller->period_ns + TOLERANCE_NS);
    if (found.gap)
        emit_gap(poller, thread, before.began_ns, look.ended_ns);
    for (size_t i = 0; i < found.count; i++)
        emit_switch(poller, thread, found.switches[i].state, found.switches[i].time_ns);
    /* Those who listen took their own first look, and may have caught it in a short sleep. */
    if (thread->unconfirmed && thread->inference.state == INFERRED_RUNNING)
        emit_switch(poller, thread, INFERRED_RUNNING, before.ended_ns);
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
static void end_missing_threads(struct proc_switches *poller)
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
            emit_switch(poller, thread, INFERRED_RUNNING, seen_ns);
        vector_push(&poller->departures, (struct departure){thread->id, now_ns});
    }
    vector_each (tid, &gone.ids)
        free_thread(idmap_remove(&poller->threads, *tid));
    vector_free(&gone.ids);
}

/* An exit is dated when the list of threads is next read. If that comes late, the thread must not
 * count as running until then. */
static void cover_late_exits(struct proc_switches *poller)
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

static void poll_all(struct proc_switches *poller)
{
    uint64_t now_ns = clock_now_ns(), used_ns = procfs_own_cpu_ns();
    poller->round++;
    vector_each (id, &poller->live.ids)
        poll_thread(poller, *id);
    end_missing_threads(poller);
    used_ns = procfs_own_cpu_ns() - used_ns;
    poller->cost_ns += used_ns;
    poller->round_cost_ns = (poller->round_cost_ns * 7 + used_ns) / 8;
    poller->period_ns = MAX(ROUND_NS, poller->round_cost_ns * REST_PER_COST);
    poller->due_ns = now_ns + poller->period_ns;
}

static uint64_t poll_if_overdue(void *context)
{
    struct proc_switches *poller = context;
    if (clock_now_ns() >= poller->due_ns + ROUND_NS)
        poll_all(poller);
    return poller->period_ns + ROUND_NS;
}

static void drain(struct source *source)
{
    struct proc_switches *poller = (struct proc_switches *)source;
    pthread_mutex_lock(&poller->standby.lock);
    if (clock_now_ns() >= poller->due_ns) {
        poller->live.ids.count = 0;
        vector_each (id, &recorder_polled_threads(source->recorder)->ids)
            vector_push(&poller->live.ids, *id);
        poll_all(poller);
        cover_late_exits(poller);
    }
    vector_each (record, &poller->found) {
        record->time_ns = MAX(record->time_ns, recorder_delivered_ns(source->recorder));
        recorder_emit(source, record);
    }
    poller->found.count = 0;
    uint64_t now_ns = clock_now_ns(), run_ns = now_ns - recorder_result(source->recorder)->start_ns;
    poller->resolution_ns = MAX(ROUND_NS, run_ns / poller->round);
    source->drain_period_ns = poller->due_ns > now_ns ? poller->due_ns - now_ns : 1;
    pthread_mutex_unlock(&poller->standby.lock);
}

static int start(struct source *source, struct error *error)
{
    struct proc_switches *poller = (struct proc_switches *)source;
    if (access("/proc/self/schedstat", R_OK) < 0)
        return error_errno(error, "without perf_event, waits are found through "
                                  "/proc/PID/schedstat, which this kernel does not offer");
    *poller = (struct proc_switches){.source = *source,
                                     .standby.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .fd_limit = (int)MIN(sysconf(_SC_OPEN_MAX) / 2, 1 << 16)};
    drain(source);
    standby_start(&poller->standby, poll_if_overdue, poller);
    return 0;
}

static void stop(struct source *source)
{
    struct proc_switches *poller = (struct proc_switches *)source;
    struct notes *notes = recorder_notes(source->recorder);
    standby_end(&poller->standby);
    poller->due_ns = 0;
    drain(source);
    uint64_t run_ns = clock_now_ns() - recorder_result(source->recorder)->start_ns;
    notes_add(notes,
              "Waits are estimates: without perf_event, cst looked at each thread in procfs every "
              "%s, which took %.1f%% of a CPU. Their lengths are good to about that much.",
              duration_text(switches_resolution_ns(source)).text,
              100.0 * (double)poller->cost_ns / (double)run_ns);
    notes_add(notes,
              "Not seen: CPU numbers, who woke whom, the stacks of waits for a CPU, and whatever "
              "came and went "
              "between two looks (%s of %s turns on a CPU).",
              with_commas(switches_missed(source) / 2).text, with_commas(poller->turns).text);
    if (poller->gaps)
        notes_add(notes,
                  "Lost: cst was itself held up, which left %s gap%s in what is known of a thread. "
                  "A wait that began or ended in one is given as at least the part that was seen.",
                  with_commas(poller->gaps).text, plural(poller->gaps));
}

static void close_threads(struct source *source)
{
    struct proc_switches *poller = (struct proc_switches *)source;
    standby_end(&poller->standby);
    idmap_free(&poller->threads, free_thread);
    vector_free(&poller->live.ids);
    vector_free(&poller->found);
    vector_free(&poller->departures);
}

static void destroy(struct source *source)
{
    free(source);
}

static const struct source_operations operations = {
    .start = start, .drain = drain, .stop = stop, .close = close_threads, .destroy = destroy};

struct source *switches_add(struct recorder *recorder)
{
    if (target_uses_perf(recorder_target(recorder)->spec))
        return perf_stream_add(recorder, &(struct perf_stream_options){
                                             .switches = true, .ring_bytes = SWITCH_RING_BYTES});
    struct proc_switches *poller = xcalloc(1, sizeof *poller);
    poller->source = (struct source){.operations = &operations, .name = "procfs"};
    recorder_follow_tasks(recorder, false);
    recorder_add_source(recorder, &poller->source);
    return &poller->source;
}

uint64_t switches_resolution_ns(const struct source *source)
{
    if (!source || source->operations != &operations)
        return 0;
    const struct proc_switches *poller = (const struct proc_switches *)source;
    return MAX(ROUND_NS, poller->resolution_ns);
}

uint64_t switches_missed(const struct source *source)
{
    if (!switches_resolution_ns(source))
        return 0;
    const struct proc_switches *poller = (const struct proc_switches *)source;
    return 2 * (poller->turns - MIN(poller->turns_seen, poller->turns));
}
