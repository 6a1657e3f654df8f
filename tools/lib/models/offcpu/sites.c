#include "models/offcpu/sites.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    SITES_MAX = 128,
    STREAK_SLEEPS_MIN = 3
};

#define STREAK_WORK_NS (80 * NS_PER_US)

void episodes_add(struct episodes *episodes, struct episode episode)
{
    if (episodes->count < EPISODES_MAX) {
        episodes->items[episodes->count++] = episode;
        return;
    }
    struct episode *shortest = episodes->items;
    for (size_t i = 1; i < EPISODES_MAX; i++)
        if (episodes->items[i].duration_ns < shortest->duration_ns)
            shortest = &episodes->items[i];
    if (episode.duration_ns > shortest->duration_ns)
        *shortest = episode;
}

/* The total of a class is known exactly. The samples only divide it. */
static double class_scale(const struct thread_summary *thread, size_t length)
{
    double weights_ns = thread->short_sleeps[length].weights_ns;
    uint64_t total_ns = thread->short_sleeps[length].total_ns;
    double scale = weights_ns > 0 ? (double)total_ns / weights_ns : 0;
    return length != SUMMED_CLASS || summed_sleeps_can_be_sampled(total_ns, thread->summed_sleeps)
               ? scale
               : fmin(scale, 1);
}

uint64_t wait_site_ns(const struct thread_summary *thread, const struct wait_site *site)
{
    double short_ns = 0;
    for (size_t i = 0; i < SLEEP_CLASSES; i++)
        short_ns += class_scale(thread, i) * site->stands_for[i].ns;
    return site->long_ns + (uint64_t)llround(short_ns);
}

uint64_t wait_site_count(const struct thread_summary *thread, const struct wait_site *site)
{
    double summed_ns = class_scale(thread, SUMMED_CLASS) * site->stands_for[SUMMED_CLASS].ns;
    double count = (double)thread->summed_sleeps * summed_ns /
                   fmax(1, (double)thread->short_sleeps[SUMMED_CLASS].total_ns);
    for (size_t i = 0; i < LENGTH_CLASSES; i++)
        count += class_scale(thread, i) * site->stands_for[i].count;
    return site->long_count + MIN((uint64_t)llround(count), thread->sleeps);
}

/* Frees the site with the least time, and returns its index. */
static size_t evict_site(struct thread_summary *thread)
{
    struct wait_site *sites = thread->sites.items;
    size_t least = 0;
    for (size_t i = 1; i < thread->sites.count; i++)
        if (wait_site_ns(thread, &sites[i]) < wait_site_ns(thread, &sites[least]))
            least = i;
    free(sites[least].stalls);
    sites[least].stalls = NULL;
    return least;
}

/* A sample may lack the evidence on what is awaited. It then joins a site that has it, except that
 * an event loop is taken to await work. */
static bool awaits_alike(const struct wait_site *site, enum awaited awaited)
{
    if (site->awaited && awaited)
        return site->awaited == awaited;
    return site->kind != WAIT_EVENTS || (site->awaited ?: awaited) != AWAITED_REPLY;
}

static struct wait_site *site_of(struct thread_summary *thread, struct wait_site key)
{
    vector_each (site, &thread->sites) {
        if (site->stack == key.stack && site->kind == key.kind && site->retries == key.retries &&
            site->lock_name == key.lock_name && awaits_alike(site, key.awaited)) {
            site->awaited = site->awaited ?: key.awaited;
            return site;
        }
    }
    size_t index = thread->sites.count < SITES_MAX ? thread->sites.count : evict_site(thread);
    struct wait_site *site = vector_at(&thread->sites, index);
    *site = key;
    return site;
}

static void add_long_sleep(struct wait_site *site, struct episode episode)
{
    site->long_ns += episode.duration_ns;
    site->long_count++;
    if (episode.duration_ns < LONG_STALL_NS)
        return;
    site->stall_ns += episode.duration_ns;
    site->stall_count++;
    if (!site->stalls)
        site->stalls = xcalloc(1, sizeof *site->stalls);
    episodes_add(site->stalls, episode);
}

static void add_sampled_sleep(struct thread_summary *thread, struct wait_site *site,
                              const struct wait *wait)
{
    uint64_t duration_ns = wait->duration_ns;
    uint32_t length = wait->summed ? SUMMED_CLASS : sleep_length_class(duration_ns);
    double weight_ns = offcpu_sample_weight_ns(duration_ns, thread->tick_ns);
    thread->short_sleeps[length].weights_ns += weight_ns;
    site->stands_for[length].ns += weight_ns;
    site->stands_for[length].count += weight_ns / (double)MAX(duration_ns, SHORTEST_SAMPLED_NS);
    site->short_samples++;
}

static void add_clients(struct wait_site *site, const struct client_evidence *clients)
{
    client_evidence_add(&site->clients, clients);
    site->client_wait_ns = site->clients.longest_ns;
}

static void end_streak(struct thread_summary *thread)
{
    struct streak streak = thread->streak;
    struct episode episode = {streak.tid, streak.start_ns, streak.end_ns - streak.start_ns,
                              streak.resolution_ns};
    thread->streak = (struct streak){0};
    if (streak.sleeps < STREAK_SLEEPS_MIN || episode.duration_ns < LONG_STALL_NS ||
        streak.stack == EMPTY_STACK)
        return;
    struct wait_site *site = site_of(thread, (struct wait_site){.stack = streak.stack,
                                                                .kind = WAIT_TIMER,
                                                                .retries = true,
                                                                .awaited = streak.awaited});
    add_clients(site, &streak.clients);
    add_long_sleep(site, episode);
    if (episode.duration_ns > site->longest.duration_ns)
        site->longest = episode;
}

/* Since the streak's latest sleep. Polls miss brief sleeps, so among those the average must do. */
static uint64_t work_before(const struct thread_summary *thread, const struct wait *wait)
{
    const struct streak *streak = &thread->streak;
    if (!wait->summed)
        return thread->on_cpu_ns - streak->on_cpu_ns;
    uint64_t unseen_ns = wait->start_ns - MIN(streak->end_ns, wait->start_ns);
    return unseen_ns < LONG_STALL_NS ? MIN(unseen_ns, thread->summed_work_ns) : unseen_ns;
}

/* A loop that retries every few milliseconds holds a request up as surely as one long sleep. */
static void follow_streak(struct thread_summary *thread, const struct wait *wait)
{
    struct streak *streak = &thread->streak;
    stack_id stack = wait->detail ? wait->detail->stack : EMPTY_STACK;
    bool fits = wait->duration_ns < LONG_STALL_NS &&
                (wait->kind == WAIT_TIMER || wait->kind == WAIT_UNKNOWN);
    if (!fits || work_before(thread, wait) > STREAK_WORK_NS ||
        (stack && streak->stack && stack != streak->stack))
        end_streak(thread);
    if (!fits)
        return;
    streak->tid = wait->tid;
    streak->start_ns = streak->sleeps++ ? streak->start_ns : wait->start_ns;
    streak->end_ns = wait->start_ns + wait->duration_ns;
    streak->on_cpu_ns = thread->on_cpu_ns;
    streak->resolution_ns = MAX(streak->resolution_ns, wait->resolution_ns);
    if (!stack)
        return;
    streak->stack = stack;
    streak->awaited = wait->detail->awaited;
    client_evidence_add(&streak->clients, &wait->detail->clients);
}

static struct wait_site *add_sleep(struct thread_summary *thread, const struct wait *wait)
{
    const struct wait_detail *detail = wait->detail;
    bool is_long = wait->duration_ns >= thread->long_ns && !wait->summed;
    if (!thread->of_goroutines)
        follow_streak(thread, wait);
    thread->sleeps += !wait->summed;
    if (!is_long && !wait->summed)
        thread->short_sleeps[sleep_length_class(wait->duration_ns)].total_ns += wait->duration_ns;
    /* A detail may hold nothing but the waker. */
    if (is_long && (!detail || wait->kind == WAIT_UNKNOWN))
        thread->unsampled_ns += wait->duration_ns;
    if (!detail || (wait->summed && !detail->stack && !detail->denied))
        return NULL;

    struct wait_site *site = site_of(thread, (struct wait_site){.stack = detail->stack,
                                                                .kind = wait->kind,
                                                                .awaited = detail->awaited,
                                                                .lock_name = detail->lock_name,
                                                                .depth = detail->depth});
    struct episode episode = {wait->tid, wait->start_ns, wait->duration_ns, wait->resolution_ns};
    site->call = detail->call;
    site->blocks_loop = detail->blocks_loop;
    site->holding_ns += detail->holds_lock ? wait->duration_ns : 0;
    thread->shares_loop |= detail->shares_loop;
    add_clients(site, &detail->clients);
    cause_vote(&site->cause, &site->votes, &detail->cause, wait->duration_ns);
    memcpy(site->file, detail->file, sizeof site->file);
    site->log_sum += log1p((double)wait->duration_ns);
    site->in_request |= is_long && wait->in_request;
    if (is_long)
        add_long_sleep(site, episode);
    else
        add_sampled_sleep(thread, site, wait);
    if (wait->duration_ns > site->longest.duration_ns) {
        site->longest = episode;
        site->longest_cut = wait->began_earlier || wait->unfinished;
        site->culprit = detail->waker_count ? detail->wakers[0] : detail->holder;
    }
    return site;
}

static void run_until(struct thread_summary *thread, uint64_t time_ns)
{
    if (time_ns <= thread->until_ns)
        return;
    thread->on_cpu_ns += time_ns - thread->until_ns;
    thread->until_ns = time_ns;
}

struct thread_summary thread_summary_begin(uint64_t time_ns, uint64_t long_ns, uint64_t tick_ns)
{
    return (struct thread_summary){
        .long_ns = long_ns, .tick_ns = tick_ns, .born_ns = time_ns, .until_ns = time_ns};
}

const struct wait_site *thread_summary_add(struct thread_summary *thread, const struct wait *wait)
{
    if (thread->of_goroutines || wait->summed)
        return wait->blocked ? add_sleep(thread, wait) : NULL;
    if (wait_was_found_on_attaching(wait) && wait->start_ns > thread->until_ns)
        thread_summary_skip(thread, thread->until_ns, wait->start_ns - thread->until_ns);
    run_until(thread, wait->start_ns);
    thread->until_ns = wait->start_ns + wait->duration_ns;
    if (wait->blocked)
        return add_sleep(thread, wait);
    thread->runnable_ns += wait->duration_ns;
    thread->throttled_ns += wait->kind == WAIT_THROTTLED ? wait->duration_ns : 0;
    thread->longest_runnable_ns = MAX(thread->longest_runnable_ns, wait->duration_ns);
    return NULL;
}

void thread_summary_add_sum(struct thread_summary *thread, const struct wait_sum *sum)
{
    uint64_t sleeps = sum->asleep_ns ? sum->count : 0; /* preemptions cannot be told from them */
    uint64_t on_cpu_ns = sum->duration_ns - sum->asleep_ns - sum->runnable_ns;
    run_until(thread, sum->start_ns);
    thread->until_ns = sum->start_ns + sum->duration_ns;
    thread->on_cpu_ns += on_cpu_ns;
    thread->summed_work_ns = on_cpu_ns / MAX(sum->count, 1);
    if (thread->summed_work_ns <= STREAK_WORK_NS) /* so that a streak can outlast the summing */
        thread->streak.on_cpu_ns = thread->on_cpu_ns;
    thread->runnable_ns += sum->runnable_ns;
    thread->short_sleeps[SUMMED_CLASS].total_ns += sum->asleep_ns;
    thread->sleeps += sleeps;
    thread->summed_sleeps += sleeps;
}

void thread_summary_skip(struct thread_summary *thread, uint64_t start_ns, uint64_t duration_ns)
{
    run_until(thread, start_ns);
    uint64_t until_ns = MAX(thread->until_ns, start_ns + duration_ns);
    thread->born_ns += until_ns - thread->until_ns;
    thread->until_ns = until_ns;
}

void thread_summary_end(struct thread_summary *thread, uint64_t time_ns)
{
    run_until(thread, time_ns);
    end_streak(thread);
    thread->ended = true;
}

void thread_summary_free(struct thread_summary *thread)
{
    vector_each (site, &thread->sites)
        free(site->stalls);
    vector_free(&thread->sites);
}
