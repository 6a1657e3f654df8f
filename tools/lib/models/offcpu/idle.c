#include "models/offcpu/idle.h"

#include <math.h>

#define BUSY_SHARE 0.22 /* of its life on a CPU or runnable: a thread that does more than wait */
#define POLLER_SHARE                                                             \
    0.05 /* with less on a CPU, a thread that naps in a loop is polling for work \
          */
#define WINDING_DOWN_NS (50 * NS_PER_MS)

enum {
    SEVERAL = 4,
    ROUTINE = 8, /* with so many waits, a site is part of the thread's routine */
    UNUSUAL_FACTOR = 10,
    BACK_OFF_FACTOR = 20
};

#define KIND(name) (1U << WAIT_##name)
#define ANY_KIND (~0U)
#define PAUSES (KIND(TIMER) | KIND(CONDITION))
#define MAY_AWAIT_WORK (PAUSES | KIND(EVENTS) | KIND(INPUT))

_Static_assert(WAIT_KIND_COUNT <= 32, "a rule has one bit for each kind");

/* One wait, and all that a rule may know about it. */
struct evidence {
    const struct thread_summary *thread;
    const struct wait_site *site; /* all zeroes if the wait has none */
    enum wait_kind kind;
    uint64_t duration_ns;
    bool cut; /* its start or its end was not seen */
    bool in_request, outdated;
};

static bool is_among(enum wait_kind kind, unsigned kinds)
{
    return kinds & 1U << kind;
}

static double life_ns(const struct evidence *wait)
{
    return (double)(wait->thread->until_ns - wait->thread->born_ns);
}

static uint64_t waits_here(const struct evidence *wait)
{
    return wait_site_count(wait->thread, wait->site);
}

static bool thread_is_busy(const struct evidence *wait)
{
    return (double)(wait->thread->on_cpu_ns + wait->thread->runnable_ns) >
           BUSY_SHARE * life_ns(wait);
}

/* One long wait can be half of a short run, so it takes a larger share until there are several. */
static bool is_most_of_life(const struct evidence *wait, double total_ns, uint64_t count)
{
    return total_ns > (count >= SEVERAL ? 0.5 : 0.8) * life_ns(wait);
}

static bool thread_mostly_waits(const struct evidence *wait)
{
    uint64_t total_ns = 0, count = 0;
    vector_each (site, &wait->thread->sites) {
        if (is_among(site->kind, MAY_AWAIT_WORK)) {
            total_ns += wait_site_ns(wait->thread, site);
            count += wait_site_count(wait->thread, site);
        }
    }
    return is_most_of_life(wait, (double)total_ns, count);
}

/* Whether the thread's idle site, where it usually waits for work, is another one. */
static bool awaits_work_elsewhere(const struct evidence *wait)
{
    uint64_t here = waits_here(wait);
    vector_each (other, &wait->thread->sites) {
        uint64_t there = wait_site_count(wait->thread, other);
        if (other->stack == wait->site->stack || !is_among(other->kind, MAY_AWAIT_WORK) ||
            there < ROUTINE)
            continue;
        /* A reply is read once for each job, so there the two counts are alike. */
        bool takes_jobs = is_among(other->kind, KIND(EVENTS) | KIND(CONDITION));
        if (wait->kind == WAIT_INPUT && takes_jobs ? 4 * there >= here : there >= 3 * here)
            return true;
    }
    return false;
}

/* The thread has done its part, and sleeps until the program ends. */
static bool is_winding_down(const struct evidence *wait)
{
    const struct wait_site *site = wait->site;
    if (site->long_count != 1)
        return false;
    if (wait->cut)
        return (double)wait_site_ns(wait->thread, site) > life_ns(wait) / 2;
    return wait->thread->ended &&
           site->longest.start_ns + wait->duration_ns + WINDING_DOWN_NS > wait->thread->until_ns;
}

/* The sums of the sleeps that were seen at the wait's site. All of a thread's timers count as one
 * site here, so they need no stack. */
struct seen {
    double long_ns, short_ns, log_sum;
    uint64_t count, short_count;
};

static struct seen seen_here(const struct evidence *wait)
{
    struct seen seen = {0};
    vector_each (site, &wait->thread->sites) {
        if (wait->kind == WAIT_TIMER ? site->kind != WAIT_TIMER || site->retries
                                     : site != wait->site)
            continue;
        seen.long_ns += (double)site->long_ns;
        seen.short_ns += (double)(wait_site_ns(wait->thread, site) - site->long_ns);
        seen.log_sum += site->log_sum;
        seen.count += site->long_count + site->short_samples;
        seen.short_count += site->short_samples;
    }
    return seen;
}

/* From here to the table, each function is the condition of one rule. */

static bool is_in_request(const struct evidence *wait)
{
    return wait->in_request;
}

static bool may_be_in_request(const struct evidence *wait)
{
    return wait->outdated;
}

static bool reads_a_reply(const struct evidence *wait)
{
    return !(wait->cut && wait->site->long_count == 1) && awaits_work_elsewhere(wait);
}

static bool read_interrupts_work(const struct evidence *wait)
{
    return wait->duration_ns >= LONG_STALL_NS && !wait->cut && thread_is_busy(wait) &&
           waits_here(wait) < 4 * ROUTINE;
}

static bool polls_for_work(const struct evidence *wait)
{
    return wait->site->retries && (double)wait->thread->on_cpu_ns < POLLER_SHARE * life_ns(wait);
}

static bool pauses_away_from_idle_site(const struct evidence *wait)
{
    return wait->duration_ns >= LONG_STALL_NS && awaits_work_elsewhere(wait);
}

/* A queue may be empty for any length of time, but a timer runs for as long as the program asks. So
 * a sleep far longer than usual is a back-off, even where the thread usually waits for work. */
static bool backs_off(const struct evidence *wait)
{
    const struct wait_site *site = wait->site;
    uint64_t count = waits_here(wait);
    double short_mean_ns = (double)(wait_site_ns(wait->thread, site) - site->long_ns) /
                           (double)(count - site->long_count + 1);
    return wait->duration_ns >= LONG_STALL_NS && count >= ROUTINE &&
           count >= 4 * site->long_count &&
           (double)wait->duration_ns >= BACK_OFF_FACTOR * short_mean_ns && !is_winding_down(wait);
}

static bool pause_interrupts_work(const struct evidence *wait)
{
    return wait->duration_ns >= LONG_STALL_NS && waits_here(wait) < ROUTINE &&
           (thread_is_busy(wait) || !thread_mostly_waits(wait)) && !is_winding_down(wait);
}

static bool has_no_stack(const struct evidence *wait)
{
    return wait->site->stack == EMPTY_STACK;
}

/* A thread may have had few samples. Classes of short sleeps with none are taken to be like the
 * rest, or a thread in a large pool would seem to wait nowhere. */
static bool seldom_waits_here(const struct evidence *wait)
{
    double all_ns = 0, sampled_ns = 0;
    for (size_t i = 0; i < LENGTH_CLASSES; i++) {
        double class_ns = (double)wait->thread->short_sleeps[i].total_ns;
        all_ns += class_ns;
        sampled_ns += wait->thread->short_sleeps[i].weights_ns > 0 ? class_ns : 0;
    }
    struct seen seen = seen_here(wait);
    return !is_most_of_life(wait, seen.long_ns + seen.short_ns * all_ns / fmax(sampled_ns, 1),
                            seen.count);
}

/* The usual length is the geometric mean of the others, which a few long ones hardly move. */
static bool is_longer_than_usual(const struct evidence *wait)
{
    struct seen seen = seen_here(wait);
    double duration_ns = (double)wait->duration_ns;
    return seen.short_count >= SEVERAL &&
           duration_ns >
               UNUSUAL_FACTOR * exp((seen.log_sum - log1p(duration_ns)) / (double)(seen.count - 1));
}

#define NOT_HERE "the thread does not mostly wait here"
#define TOO_LONG "far longer than the thread's usual sleep here"

/* To add a rule, add a row. The manual's page on stalls lists them in the same order. */
static const struct rule {
    unsigned kinds;
    bool (*fits)(const struct evidence *wait); /* NULL: every wait of those kinds */
    struct idle_verdict verdict;
} rules[] = {
    {ANY_KIND, is_in_request, {HELD_UP, "inside a request"}},
    {ANY_KIND, may_be_in_request, {CANNOT_TELL, NULL}},
    {KIND(UNKNOWN), NULL, {CANNOT_TELL, NULL}},
    {KIND(LOCK), NULL, {HELD_UP, "a wait on a lock is never idle"}},
    {KIND(FUTEX), NULL, {HELD_UP, "without its stack, a wait on a futex counts as one on a lock"}},
    {KIND(DISK), NULL, {HELD_UP, "a wait for the disk is never idle"}},
    {KIND(CHILD), NULL, {IDLE, "waiting for a thread or process to end"}},
    {KIND(SIGNAL), NULL, {IDLE, "waiting for a signal"}},

    {KIND(INPUT), reads_a_reply, {HELD_UP, "a read, in a thread that waits for work elsewhere"}},
    {KIND(INPUT), read_interrupts_work, {HELD_UP, "a long read, in a thread that is busy"}},
    {KIND(INPUT) | KIND(EVENTS), NULL, {IDLE, "waiting for input"}},

    {KIND(TIMER), polls_for_work, {IDLE, "polling for work"}},
    {PAUSES, pauses_away_from_idle_site, {HELD_UP, NOT_HERE}},
    {KIND(TIMER), backs_off, {HELD_UP, TOO_LONG}},
    {PAUSES, pause_interrupts_work, {HELD_UP, NOT_HERE}},
    {KIND(CONDITION), has_no_stack, {CANNOT_TELL, NULL}},
    {PAUSES, seldom_waits_here, {MAYBE_HELD_UP, NOT_HERE}},
    {KIND(TIMER), is_longer_than_usual, {MAYBE_HELD_UP, TOO_LONG}},
    {KIND(TIMER), NULL, {IDLE, "a timer, in a thread that mostly waits there"}},
    {KIND(CONDITION), NULL, {IDLE, "a condition, in a thread that mostly waits there"}},

    {ANY_KIND, NULL, {HELD_UP, "it had work to do"}},
};

static struct idle_verdict judge(const struct evidence *wait)
{
    const struct rule *rule = rules;
    while (!is_among(wait->kind, rule->kinds) || (rule->fits && !rule->fits(wait)))
        rule++;
    return rule->verdict;
}

struct idle_verdict idle_judge_wait(const struct thread_summary *thread,
                                    const struct wait_site *site, const struct wait *wait)
{
    static const struct wait_site no_site;
    return judge(&(struct evidence){.thread = thread,
                                    .site = site ?: &no_site,
                                    .kind = wait->kind,
                                    .duration_ns = wait->duration_ns,
                                    .cut = wait->began_earlier || wait->unfinished,
                                    .in_request = wait->in_request,
                                    .outdated = wait->detail && wait->detail->outdated});
}

struct idle_verdict idle_judge_site(const struct thread_summary *thread,
                                    const struct wait_site *site)
{
    return judge(&(struct evidence){.thread = thread,
                                    .site = site,
                                    .kind = site->kind,
                                    .duration_ns = site->longest.duration_ns,
                                    .cut = site->longest_cut,
                                    .in_request = site->in_request});
}
