#include "models/offcpu/idle.h"

#include <math.h>

enum {
    SITES_MAX = 64,
    WAITS_IN_A_ROUTINE = 4,
    UNUSUAL_FACTOR = 10
};

/* One long wait can be half of a short run, so it takes a larger share until it has recurred. */
double idle_usual_share(uint64_t waits)
{
    return waits >= WAITS_IN_A_ROUTINE ? 0.5 : 0.8;
}

static bool mostly_waits_there(struct habit habit)
{
    return habit.share > idle_usual_share(habit.long_waits + habit.short_waits);
}

static struct idle_verdict verdict(bool idle, const char *reason)
{
    return (struct idle_verdict){true, idle, reason};
}

static struct idle_verdict judge_by_habit(const struct wait *wait)
{
    if (!wait->detail || habit_site(wait->kind, wait->detail->stack) == EMPTY_STACK)
        return (struct idle_verdict){0};
    struct habit habit = wait->detail->habit;
    bool timer = wait->kind == WAIT_TIMER;
    if (!mostly_waits_there(habit))
        return verdict(false, "the thread does not mostly wait here");
    /* A queue may be empty for any length of time, but a sleep is as long as the program asks. */
    if (timer && habit.short_waits >= WAITS_IN_A_ROUTINE &&
        wait->duration_ns > UNUSUAL_FACTOR * habit.typical_ns)
        return verdict(false, "far longer than the thread's usual sleep here");
    return verdict(true, timer ? "a timer, in a thread that mostly waits there"
                               : "a condition, in a thread that mostly waits there");
}

struct idle_verdict idle_judge(const struct wait *wait, bool in_request)
{
    if (in_request)
        return verdict(false, "inside a request");
    if (wait->detail && wait->detail->outdated) /* it may have been inside one */
        return (struct idle_verdict){0};
    switch (wait->kind) {
    case WAIT_UNKNOWN:
        return (struct idle_verdict){0};
    case WAIT_EVENTS:
    case WAIT_INPUT:
        return verdict(true, "waiting for input");
    case WAIT_CHILD:
        return verdict(true, "waiting for a thread or process to end");
    case WAIT_SIGNAL:
        return verdict(true, "waiting for a signal");
    case WAIT_TIMER:
    case WAIT_CONDITION:
        return judge_by_habit(wait);
    case WAIT_LOCK:
        return verdict(false, "a wait on a lock is never idle");
    case WAIT_FUTEX:
        return verdict(false, "without its stack, a wait on a futex counts as one on a lock");
    case WAIT_DISK:
        return verdict(false, "a wait for the disk is never idle");
    default:
        return verdict(false, "it had work to do");
    }
}

stack_id habit_site(enum wait_kind kind, stack_id stack)
{
    return kind == WAIT_TIMER ? UINT32_MAX : stack;
}

static struct wait_site *site_of(struct habits *habits, stack_id stack)
{
    struct wait_site *rarest = habits->sites.items;
    vector_each (site, &habits->sites) {
        if (site->stack == stack)
            return site;
        if (site->long_waits + site->short_waits < rarest->long_waits + rarest->short_waits)
            rarest = site;
    }
    size_t count = habits->sites.count;
    struct wait_site *site = count < SITES_MAX ? vector_at(&habits->sites, count) : rarest;
    *site = (struct wait_site){.stack = stack};
    return site;
}

struct habit habits_add(struct habits *habits, stack_id stack, uint64_t duration_ns, bool is_long,
                        uint64_t watched_ns)
{
    habits->short_ns += is_long ? 0 : duration_ns;
    if (stack == EMPTY_STACK)
        return (struct habit){0};
    struct wait_site *site = site_of(habits, stack);
    uint32_t others = site->long_waits + site->short_waits;
    uint64_t typical_ns = others ? (uint64_t)exp(site->log_sum / others) : 0;
    site->log_sum += log((double)duration_ns + 1);
    site->long_waits += is_long;
    site->long_ns += is_long ? duration_ns : 0;
    site->short_waits += !is_long;
    habits->short_offcpu_samples += !is_long;

    /* Glimpses fall on short sleeps in proportion to their length, so they divide that time fairly.
     */
    double there_ns = (double)site->long_ns;
    if (site->short_waits)
        there_ns += (double)habits->short_ns * site->short_waits / habits->short_offcpu_samples;
    return (struct habit){.share = watched_ns ? fmin(1, there_ns / (double)watched_ns) : 1,
                          .long_waits = site->long_waits,
                          .short_waits = site->short_waits,
                          .typical_ns = typical_ns};
}
