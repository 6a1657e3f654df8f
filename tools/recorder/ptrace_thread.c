#include "recorder/ptrace_thread.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/thread.h"
#include "recorder/procfs.h"

/* A thread that is on a CPU stops within this. Others are collected between the beats. */
#define PROMPT_NS (100 * NS_PER_US)
#define LAST_WAIT_NS (50 * NS_PER_MS)
#define BEAT_MAX_NS (20 * NS_PER_MS)
#define QUEUE_BYTES_MAX (32 << 20)

static void copy_threads(struct thread_list *to, const struct thread_list *from)
{
    to->ids.count = 0;
    vector_each (id, &from->ids)
        vector_push(&to->ids, *id);
}

static void queue_sample(const struct stopped_thread *thread, void *context)
{
    struct ptrace_thread *self = context;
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

static void visit(struct ptrace_thread *self, struct tracer *tracer, struct thread_id id)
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
    struct ptrace_thread *self = context;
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
        struct timespec beat = timespec_of(beat_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &beat, NULL);
    }
    tracer_collect(tracer, clock_now_ns() + LAST_WAIT_NS);
    tracer_free(tracer);
    vector_free(&threads.ids);
    return NULL;
}

void ptrace_thread_reset(struct ptrace_thread *self)
{
    self->credits = (struct credits){.period_ns = self->options.period_ns};
    memset(self->fates, 0, sizeof self->fates);
}

int ptrace_thread_begin(struct ptrace_thread *self, const struct thread_list *threads)
{
    self->ending = false;
    copy_threads(&self->threads, threads);
    credits_begin(&self->credits, &self->threads);
    self->started = thread_start(&self->thread, sample_until_ended, self) == 0;
    return self->started ? 0 : -1;
}

struct harvest ptrace_thread_exchange(struct ptrace_thread *self, const struct thread_list *threads)
{
    pthread_mutex_lock(&self->lock);
    copy_threads(&self->threads, threads);
    struct harvest harvest = self->harvest;
    self->harvest = (struct harvest){0};
    pthread_mutex_unlock(&self->lock);
    return harvest;
}

void ptrace_thread_end(struct ptrace_thread *self)
{
    self->ending = true;
    if (self->started)
        pthread_join(self->thread, NULL);
    self->started = false;
}

void ptrace_thread_end_window(struct ptrace_thread *self, const struct thread_list *threads)
{
    struct task_schedule *schedules = xcalloc(threads->ids.count + 1, sizeof *schedules);
    for (size_t i = 0; i < threads->ids.count; i++)
        procfs_schedule(threads->ids.items[i].pid, threads->ids.items[i].tid, &schedules[i]);
    ptrace_thread_end(self);
    for (size_t i = 0; i < threads->ids.count; i++)
        if (schedules[i].running_ns)
            credits_cut_at(&self->credits, threads->ids.items[i].tid, schedules[i].running_ns);
    free(schedules);
}

void ptrace_thread_free(struct ptrace_thread *self)
{
    ptrace_thread_end(self);
    vector_each (sample, &self->harvest.samples)
        free(*sample);
    vector_free(&self->harvest.samples);
    self->harvest = (struct harvest){0};
    vector_free(&self->threads.ids);
    credits_free(&self->credits);
}
