#include "recorder/ptrace_source.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "recorder/procfs.h"
#include "recorder/ptrace_credit.h"
#include "recorder/ptrace_once.h"
#include "recorder/ptrace_tracer.h"

/* A thread that is on a CPU stops within this. Others are collected between the beats. */
#define PROMPT_NS (100 * NS_PER_US)
#define LAST_WAIT_NS (50 * NS_PER_MS)
#define DRAIN_NS (4 * NS_PER_MS)
#define RELAXED_DRAIN_NS (40 * NS_PER_MS)
#define BEAT_MAX_NS (20 * NS_PER_MS)
#define QUEUE_BYTES_MAX (32 << 20)

/* What the sampling thread has for the run loop. */
struct harvest {
    VECTOR(struct record *) samples;
    size_t bytes;
    uint64_t lost;
    struct thread_id refused; /* the latest thread that could not be attached to */
};

struct ptrace_source {
    struct source source;
    struct ptrace_source_options options;
    pthread_t thread;
    bool started;
    atomic_bool ending;
    struct idmap explained; /* a set: processes whose refusal has a note */

    pthread_mutex_t lock; /* over these two */
    struct thread_list threads;
    struct harvest harvest;

    /* The sampling thread's own, until it has been joined. */
    struct credits credits;
    uint64_t fates[FATE_SHORT_WRITE + 1];
    int failure;
};

static void copy_threads(struct thread_list *to, const struct thread_list *from)
{
    to->ids.count = 0;
    vector_each (id, &from->ids)
        vector_push(&to->ids, *id);
}

static void queue_sample(const struct stopped_thread *thread, void *context)
{
    struct ptrace_source *self = context;
    self->fates[thread->fate]++;
    if (thread->fate == FATE_RESTARTED || thread->fate == FATE_FAILED)
        return; /* it had just gone to sleep, which is not where its CPU time went */
    if (thread->fate == FATE_SLEPT &&
        credits_was_queued(&self->credits, thread->tid, thread->turns))
        return; /* nor is a sleep from which it had been woken, and had yet to get a CPU */
    if (!credits_spend(&self->credits, thread->tid, thread->fate != FATE_NO_CALL))
        return;
    struct record record = {.kind = RECORD_SAMPLE,
                            .pid = thread->pid,
                            .tid = thread->tid,
                            .cpu = -1,
                            .time_ns = thread->time_ns};
    record.sample.event = self->options.event;
    record.sample.weight = self->options.period_ns;
    record.sample.ip = thread->registers.value[REGISTER_PC];
    if (self->options.stack_bytes)
        record.sample.stack = thread->stack;
    size_t size;
    struct record *copy = record_copy(&record, &size);

    pthread_mutex_lock(&self->lock);
    if (self->harvest.bytes < QUEUE_BYTES_MAX) {
        vector_push(&self->harvest.samples, copy);
        self->harvest.bytes += size;
    } else {
        self->harvest.lost++;
        free(copy);
    }
    pthread_mutex_unlock(&self->lock);
}

static void visit(struct ptrace_source *self, struct tracer *tracer, struct thread_id id)
{
    int cause = credits_is_due(&self->credits, id) ? tracer_ask(tracer, id.pid, id.tid) : EAGAIN;
    tracer_collect(tracer, cause ? 0 : clock_now_ns() + PROMPT_NS);
    if (cause != EPERM)
        return;
    pthread_mutex_lock(&self->lock);
    self->harvest.refused = id;
    pthread_mutex_unlock(&self->lock);
}

/* Random, so as not to fall into step with the program. On average it is shorter than the period,
 * so that a thread which was missed can catch up. */
static uint64_t draw_beat_ns(uint64_t period_ns, unsigned short seed[3])
{
    return (uint64_t)((double)MIN(period_ns, BEAT_MAX_NS) * (0.25 + erand48(seed)));
}

static void *sample_until_ended(void *context)
{
    struct ptrace_source *self = context;
    struct tracer *tracer = tracer_new(self->options.stack_bytes, queue_sample, self);
    if (!tracer) {
        self->failure = errno;
        return NULL;
    }
    struct thread_list threads = {0};
    uint64_t beat_ns = clock_now_ns();
    unsigned short seed[3] = {(unsigned short)beat_ns, (unsigned short)(beat_ns >> 16), 1};
    while (!self->ending) {
        pthread_mutex_lock(&self->lock);
        copy_threads(&threads, &self->threads);
        pthread_mutex_unlock(&self->lock);
        credits_next_beat(&self->credits, &threads);
        vector_each (id, &threads.ids)
            visit(self, tracer, *id);
        /* After a late round, the threads still get time to move on. */
        uint64_t gap_ns = draw_beat_ns(self->options.period_ns, seed);
        beat_ns = MAX(beat_ns + gap_ns, clock_now_ns() + gap_ns / 2);
        tracer_collect(tracer, beat_ns);
        struct timespec beat = {(time_t)(beat_ns / NS_PER_S), (long)(beat_ns % NS_PER_S)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &beat, NULL);
    }
    tracer_collect(tracer, clock_now_ns() + LAST_WAIT_NS);
    tracer_free(tracer);
    vector_free(&threads.ids);
    return NULL;
}

static void note_refusal(struct ptrace_source *self, struct thread_id id)
{
    enum {
        NOTES_MAX = 5
    };
    struct error error;
    if (!id.tid || self->explained.count == NOTES_MAX || idmap_get(&self->explained, id.pid) ||
        ptrace_explain_refusal(id.pid, id.tid, &error) == 0)
        return;
    idmap_put(&self->explained, id.pid, self);
    notes_add(recorder_notes(self->source.recorder), "Not seen: %s.", error.message);
}

static void drain(struct source *source)
{
    struct ptrace_source *self = (struct ptrace_source *)source;
    pthread_mutex_lock(&self->lock);
    copy_threads(&self->threads, recorder_polled_threads(source->recorder));
    struct harvest harvest = self->harvest;
    self->harvest = (struct harvest){0};
    pthread_mutex_unlock(&self->lock);

    vector_each (sample, &harvest.samples) {
        recorder_look_at(source->recorder, (*sample)->pid, (*sample)->time_ns);
        recorder_emit(source, *sample);
        free(*sample);
    }
    vector_free(&harvest.samples);
    if (harvest.lost)
        recorder_emit(source, &(struct record){.kind = RECORD_LOST,
                                               .pid = -1,
                                               .tid = -1,
                                               .cpu = -1,
                                               .time_ns = clock_now_ns(),
                                               .lost.count = harvest.lost});
    note_refusal(self, harvest.refused);
}

static int check_target(struct source *source, struct error *error)
{
    const struct target *target = recorder_target(source->recorder);
    if (access("/proc/self/schedstat", R_OK) < 0)
        return error_errno(error, "cannot sample without perf_event or /proc/PID/schedstat");
    if (target_is_wide(target->spec))
        return error_set(error, EPERM,
                         "sampling with -a or --cgroup needs perf_event: ptrace would "
                         "have to stop every process. Name some with -p, or run `cst doctor`");
    vector_each (pid, &target->processes.ids)
        if (ptrace_check(*pid, error) < 0)
            return -1;
    return 0;
}

/* Returns 0 or an errno. */
static int begin_thread(struct ptrace_source *self)
{
    self->ending = false;
    copy_threads(&self->threads, recorder_polled_threads(self->source.recorder));
    credits_begin(&self->credits, &self->threads);
    self->started = thread_start(&self->thread, sample_until_ended, self) == 0;
    return self->started ? 0 : errno;
}

static int start(struct source *source, struct error *error)
{
    struct ptrace_source *self = (struct ptrace_source *)source;
    source->drain_period_ns = recorder_is_relaxed(source->recorder) ? RELAXED_DRAIN_NS : DRAIN_NS;
    self->credits = (struct credits){.period_ns = self->options.period_ns};
    memset(self->fates, 0, sizeof self->fates);
    errno = begin_thread(self);
    return self->started ? 0 : error_errno(error, "cannot start the sampling thread");
}

static void end_thread(struct ptrace_source *self)
{
    self->ending = true;
    if (self->started)
        pthread_join(self->thread, NULL);
    self->started = false;
}

/* Threads earn credit up to this very moment, and not up to the sampling thread's last beat. */
static void end_window(struct ptrace_source *self)
{
    const struct thread_list *threads = recorder_polled_threads(self->source.recorder);
    struct task_schedule *schedules = xcalloc(threads->ids.count + 1, sizeof *schedules);
    for (size_t i = 0; i < threads->ids.count; i++)
        procfs_schedule(threads->ids.items[i].pid, threads->ids.items[i].tid, &schedules[i]);
    end_thread(self);
    for (size_t i = 0; i < threads->ids.count; i++)
        if (schedules[i].running_ns)
            credits_cut_at(&self->credits, threads->ids.items[i].tid, schedules[i].running_ns);
    free(schedules);
}

static void rest(struct source *source, bool resting)
{
    struct ptrace_source *self = (struct ptrace_source *)source;
    if (resting && self->started)
        end_window(self);
    else if (!resting && !self->started && begin_thread(self) != 0)
        notes_add(recorder_notes(source->recorder),
                  "Not seen: some windows, for which no sampling thread could be started.");
}

static void stop(struct source *source)
{
    struct ptrace_source *self = (struct ptrace_source *)source;
    struct notes *notes = recorder_notes(source->recorder);
    end_thread(self);
    drain(source);
    uint64_t failed = self->fates[FATE_FAILED], cut = self->fates[FATE_SHORT_WRITE];
    if (self->failure)
        notes_add(notes, "Nothing was sampled: no timer could be made (%s).",
                  strerror(self->failure));
    if (failed)
        notes_add(notes,
                  "Disturbed: %s system call%s failed with EINTR at a sample, and could not "
                  "be restarted.",
                  with_commas(failed).text, plural(failed));
    if (cut)
        notes_add(notes,
                  "Disturbed: up to %s write%s returned a short count because of a sample, "
                  "as after a signal.",
                  with_commas(cut).text, plural(cut));
}

static void close_source(struct source *source)
{
    struct ptrace_source *self = (struct ptrace_source *)source;
    end_thread(self);
    vector_each (sample, &self->harvest.samples)
        free(*sample);
    vector_free(&self->harvest.samples);
    self->harvest = (struct harvest){0};
    vector_free(&self->threads.ids);
    credits_free(&self->credits);
    idmap_free(&self->explained, NULL);
}

static void destroy(struct source *source)
{
    pthread_mutex_destroy(&((struct ptrace_source *)source)->lock);
    free(source);
}

struct source *ptrace_source_add(struct recorder *recorder,
                                 const struct ptrace_source_options *options)
{
    static const struct source_operations operations = {.open = check_target,
                                                        .start = start,
                                                        .drain = drain,
                                                        .rest = rest,
                                                        .stop = stop,
                                                        .close = close_source,
                                                        .destroy = destroy};
    struct ptrace_source *self = xcalloc(1, sizeof *self);
    self->source =
        (struct source){.operations = &operations, .name = "ptrace", .drain_period_ns = DRAIN_NS};
    self->options = *options;
    pthread_mutex_init(&self->lock, NULL);
    recorder_follow_tasks(recorder, true);
    recorder_add_source(recorder, &self->source);
    return &self->source;
}
