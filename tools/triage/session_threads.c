/* Books each sample and each wait to its thread. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "models/offcpu/idle.h"
#include "models/offcpu/wall_pool.h"
#include "triage/session.h"

enum {
    SITES_MAX = 128,
    STREAK_SLEEPS_MIN = 3
};

#define STREAK_WORK_NS (80 * NS_PER_US)
#define REAL_SLEEP_NS (200 * NS_PER_US) /* anything shorter does not break a burst */

struct surveyed_thread *session_thread(struct session *session, int32_t pid, int32_t tid,
                                       uint64_t time_ns)
{
    struct surveyed_thread *thread = idmap_get(&session->live, tid);
    if (thread || tid <= 0 || pid == session->cst_pid)
        return thread;
    if (session->threads.count == SESSION_THREADS_MAX) {
        notes_add(recorder_notes(session->recorder),
                  "Findings are from the first %s threads alone.",
                  with_commas(SESSION_THREADS_MAX).text);
        return NULL;
    }
    thread = xcalloc(1, sizeof *thread);
    session->lanes.start_ns = session->run->start_ns;
    *thread = (struct surveyed_thread){.pid = pid,
                                       .tid = tid,
                                       .born_ns = time_ns,
                                       .until_ns = time_ns,
                                       .lane = lanes_open(&session->lanes, pid, tid)};
    vector_push(&session->threads, thread);
    idmap_put(&session->live, tid, thread);
    return thread;
}

static void thin_samples(struct session *session)
{
    session->downsampling *= 2;
    session->samples_kept = 0;
    vector_each (each, &session->threads) {
        struct timed_stack *samples = (*each)->samples.items;
        size_t kept = (*each)->samples.count /= 2;
        for (size_t i = 0; i < kept; i++) {
            bool slept = samples[2 * i].after_sleep || samples[2 * i + 1].after_sleep;
            samples[i] = samples[2 * i + 1];
            samples[i].after_sleep = slept;
        }
        session->samples_kept += kept;
    }
}

void session_add_sample(const struct sample *sample, void *context)
{
    struct session *session = context;
    struct surveyed_thread *thread =
        session_thread(session, sample->pid, sample->tid, sample->time_ns);
    if (sample->pid == session->cst_pid)
        session->cst_cpu_ns += sample->weight;
    if (!thread || session->samples_seen++ % session->downsampling)
        return;
    vector_push(&thread->samples,
                (struct timed_stack){sample->time_ns, sample->stack, thread->slept});
    thread->slept = false;
    if (++session->samples_kept == SESSION_SAMPLES_MAX)
        thin_samples(session);
}

static struct sleep_site *site_of(struct surveyed_thread *thread, stack_id stack,
                                  enum wait_kind kind, bool retries)
{
    vector_each (site, &thread->sites)
        if (site->stack == stack && site->kind == kind && site->retries == retries)
            return site;
    size_t count = thread->sites.count;
    if (count == SITES_MAX)
        return NULL;
    struct sleep_site *site = vector_at(&thread->sites, count);
    *site = (struct sleep_site){.stack = stack, .kind = kind, .retries = retries};
    return site;
}

static void add_long_sleep(struct sleep_site *site, struct episode episode)
{
    site->long_ns += episode.duration_ns;
    site->long_count++;
    if (episode.duration_ns < SESSION_STALL_NS)
        return;
    site->stall_ns += episode.duration_ns;
    site->stall_count++;
    if (!site->stalls)
        site->stalls = xcalloc(1, sizeof *site->stalls);
    episodes_add(site->stalls, episode);
}

static void end_streak(struct surveyed_thread *thread)
{
    struct streak streak = thread->streak;
    struct episode episode = {thread->tid, streak.start_ns, streak.end_ns - streak.start_ns};
    thread->streak = (struct streak){0};
    if (streak.sleeps < STREAK_SLEEPS_MIN || episode.duration_ns < SESSION_STALL_NS ||
        streak.stack == EMPTY_STACK)
        return;
    struct sleep_site *site = site_of(thread, streak.stack, WAIT_TIMER, true);
    if (site)
        add_long_sleep(site, episode);
    if (site && episode.duration_ns > site->longest.duration_ns)
        site->longest = episode;
}

/* A loop that retries every few milliseconds holds a request up as surely as one long sleep. */
static void follow_streak(struct surveyed_thread *thread, const struct wait *wait)
{
    struct streak *streak = &thread->streak;
    stack_id stack = wait->detail ? wait->detail->stack : EMPTY_STACK;
    bool fits = wait->duration_ns < SESSION_STALL_NS &&
                (wait->kind == WAIT_TIMER || wait->kind == WAIT_UNKNOWN);
    if (!fits || thread->on_cpu_ns - streak->on_cpu_ns > STREAK_WORK_NS ||
        (stack && streak->stack && stack != streak->stack))
        end_streak(thread);
    if (!fits)
        return;
    *streak = (struct streak){.start_ns = streak->sleeps ? streak->start_ns : wait->start_ns,
                              .end_ns = wait->start_ns + wait->duration_ns,
                              .on_cpu_ns = thread->on_cpu_ns,
                              .sleeps = streak->sleeps + 1,
                              .stack = stack ?: streak->stack};
}

static size_t class_of(uint64_t duration_ns)
{
    return (duration_ns >= 150 * NS_PER_US) + (duration_ns >= 700 * NS_PER_US) +
           (duration_ns >= SESSION_TICK_NS);
}

static void add_sleep(struct surveyed_thread *thread, const struct wait *wait, bool in_request)
{
    bool is_long = wait->duration_ns >= SESSION_LONG_NS;
    follow_streak(thread, wait);
    thread->sleeps++;
    thread->slept |= wait->duration_ns >= REAL_SLEEP_NS;
    thread->short_sleep_ns[class_of(wait->duration_ns)] += is_long ? 0 : wait->duration_ns;
    struct sleep_site *site =
        wait->detail ? site_of(thread, wait->detail->stack, wait->kind, false) : NULL;
    if (!site)
        return;
    site->call = wait->detail->call;
    memcpy(site->file, wait->detail->file, sizeof site->file);
    struct episode episode = {wait->tid, wait->start_ns, wait->duration_ns};
    if (is_long) {
        add_long_sleep(site, episode);
        site->in_request_ns += in_request ? wait->duration_ns : 0;
    } else {
        double stands_for_ns = offcpu_sample_weight_ns(wait->duration_ns, SESSION_TICK_NS);
        site->class_ns[class_of(wait->duration_ns)] += stands_for_ns;
        site->class_count[class_of(wait->duration_ns)] +=
            stands_for_ns / (double)MAX(wait->duration_ns, 10 * NS_PER_US);
    }
    if (wait->duration_ns > site->longest.duration_ns) {
        site->longest = episode;
        site->longest_open = wait->began_earlier || wait->unfinished;
        site->culprit = wait->detail->waker_count ? wait->detail->wakers[0] : wait->detail->holder;
    }
}

static bool matters_less(const struct surveyed_stall *a, const struct surveyed_stall *b)
{
    return a->idle != b->idle ? a->idle : a->duration_ns < b->duration_ns;
}

static void keep_stall(struct session *session, const struct wait *wait, bool in_request)
{
    struct surveyed_stall stall = {wait->tid,
                                   wait->start_ns,
                                   wait->duration_ns,
                                   wait->kind,
                                   idle_judge(wait, in_request).idle,
                                   wait->detail ? wait->detail->stack : EMPTY_STACK};
    if (session->stalls.count < SESSION_STALLS_MAX) {
        vector_push(&session->stalls, stall);
        return;
    }
    struct surveyed_stall *least = session->stalls.items;
    vector_each (other, &session->stalls)
        if (matters_less(other, least))
            least = other;
    if (matters_less(least, &stall))
        *least = stall;
}

static void run_until(struct session *session, struct surveyed_thread *thread, uint64_t time_ns)
{
    if (time_ns <= thread->until_ns)
        return;
    thread->on_cpu_ns += time_ns - thread->until_ns;
    lanes_add(&session->lanes, thread->lane, LANE_ON_CPU, thread->until_ns, time_ns);
    thread->until_ns = time_ns;
}

void session_add_wait(const struct wait *wait, void *context)
{
    struct session *session = context;
    struct surveyed_thread *thread = session_thread(session, wait->pid, wait->tid, wait->start_ns);
    if (!thread)
        return;
    run_until(session, thread, wait->start_ns);
    thread->until_ns = wait->start_ns + wait->duration_ns;
    lanes_add(&session->lanes, thread->lane, wait->blocked ? LANE_BLOCKED : LANE_RUNNABLE,
              wait->start_ns, thread->until_ns);
    bool is_long = wait->duration_ns >= SESSION_LONG_NS;
    bool in_request = is_long && spans_context(&session->spans, wait->tid).in_request;
    if (is_long)
        keep_stall(session, wait, in_request);
    if (wait->blocked) {
        session->denied_sleeps += wait->detail && wait->detail->denied;
        session->unclassed_stalls += wait->duration_ns >= SESSION_STALL_NS &&
                                     (wait->kind == WAIT_UNKNOWN || wait->kind == WAIT_OTHER);
        add_sleep(thread, wait, in_request);
        return;
    }
    thread->runnable_ns += wait->duration_ns;
    thread->throttled_ns += wait->kind == WAIT_THROTTLED ? wait->duration_ns : 0;
    thread->longest_runnable_ns = MAX(thread->longest_runnable_ns, wait->duration_ns);
}

/* The total is known exactly. The glimpses only divide it. */
static void divide_short_sleeps(struct surveyed_thread *thread, size_t length)
{
    double glimpsed_ns = 0;
    vector_each (site, &thread->sites)
        glimpsed_ns += site->class_ns[length];
    vector_each (site, &thread->sites) {
        double scale = glimpsed_ns > 0 ? (double)thread->short_sleep_ns[length] / glimpsed_ns : 0;
        site->glimpsed_ns += scale * site->class_ns[length];
        site->glimpsed_count =
            MIN(site->glimpsed_count + scale * site->class_count[length], (double)thread->sleeps);
    }
}

void session_end_thread(struct session *session, struct surveyed_thread *thread, uint64_t time_ns)
{
    run_until(session, thread, time_ns);
    end_streak(thread);
    snprintf(thread->comm, sizeof thread->comm, "%s",
             recorder_thread_name(session->recorder, thread->tid));
    if (thread->lane)
        memcpy(thread->lane->comm, thread->comm, sizeof thread->comm);
    for (size_t length = 0; length < SHORT_CLASSES; length++)
        divide_short_sleeps(thread, length);
}

uint64_t sleep_site_ns(const struct sleep_site *site)
{
    return site->long_ns + (uint64_t)site->glimpsed_ns;
}

uint64_t sleep_site_count(const struct sleep_site *site)
{
    return site->long_count + (uint64_t)(site->glimpsed_count + 0.5);
}
