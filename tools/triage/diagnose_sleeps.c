/* The rules for time asleep: stalls, contended locks and slow I/O.
 *
 * idle.c judges each wait as it ends. Here the whole run is known, so a site can be compared with
 * the thread's home: the place where it usually waits for work.
 */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "models/offcpu/idle.h"
#include "triage/diagnosis.h"

#define LEAST_TOTAL_NS 100e6   /* shorter ones must add up to this, */
#define LEAST_RUN_SHARE 0.08   /* to this much of the run, */
#define LEAST_ACTIVE_SHARE 0.3 /* and to this much of the time that their threads had work */
#define BUSY_SHARE 0.22        /* of its life on a CPU: a thread that does more than wait */
#define POLLER_SHARE 0.05      /* with less, a thread that naps in a loop is polling for its work */
#define UNCLASSED_WEIGHT 1e-6  /* what may be idleness ranks below all that is known */
#define WINDING_DOWN_NS (50 * NS_PER_MS)

enum {
    ROUTINE = 8 /* so many waits at one place are a habit */
};

static bool may_be_home(enum wait_kind kind)
{
    return kind == WAIT_EVENTS || kind == WAIT_INPUT || kind == WAIT_CONDITION ||
           kind == WAIT_TIMER;
}

/* Nothing tells whether such a wait is a wait for work. */
static bool is_unclassed(enum wait_kind kind)
{
    return kind == WAIT_UNKNOWN || kind == WAIT_OTHER || kind == WAIT_FUTEX;
}

/* Whether the thread waits for its work somewhere else. */
static bool has_other_home(const struct surveyed_thread *thread, const struct sleep_site *site)
{
    uint64_t here = sleep_site_count(site);
    vector_each (other, &thread->sites) {
        uint64_t there = sleep_site_count(other);
        if (other->stack == site->stack || !may_be_home(other->kind) || there < ROUTINE)
            continue;
        /* A reply is read once for each job, so there the two counts are alike. */
        bool takes_jobs = other->kind == WAIT_EVENTS || other->kind == WAIT_CONDITION;
        if (site->kind == WAIT_INPUT && takes_jobs ? 4 * there >= here : there >= 3 * here)
            return true;
    }
    return false;
}

/* One long wait can be half of a short run, so it takes a larger share until there are several. */
static bool mostly_waits(const struct surveyed_thread *thread, double life_ns)
{
    double total_ns = 0;
    uint64_t count = 0;
    vector_each (site, &thread->sites) {
        total_ns += may_be_home(site->kind) ? (double)sleep_site_ns(site) : 0;
        count += may_be_home(site->kind) ? sleep_site_count(site) : 0;
    }
    return total_ns > idle_usual_share(count) * life_ns;
}

static bool is_idle(const struct surveyed_thread *thread, const struct sleep_site *site)
{
    double life_ns = (double)(thread->until_ns - thread->born_ns),
           total_ns = (double)sleep_site_ns(site);
    uint64_t count = sleep_site_count(site), longest_ns = site->longest.duration_ns;
    bool busy = (double)(thread->on_cpu_ns + thread->runnable_ns) > BUSY_SHARE * life_ns;
    if (site->in_request_ns || site->kind == WAIT_LOCK || site->kind == WAIT_DISK ||
        site->kind == WAIT_OUTPUT || site->kind == WAIT_STOPPED || is_unclassed(site->kind))
        return false;
    if (site->retries && (double)thread->on_cpu_ns < POLLER_SHARE * life_ns)
        return true;
    if (!may_be_home(site->kind) || site->kind == WAIT_EVENTS)
        return true;
    /* A thread that has done its part, and sleeps until the program ends. */
    bool at_edge = site->longest_open ||
                   site->longest.start_ns + longest_ns + WINDING_DOWN_NS > thread->until_ns;
    if (site->long_count == 1 && at_edge && site->kind != WAIT_INPUT &&
        (total_ns > life_ns / 2 || !site->longest_open) && !has_other_home(thread, site))
        return true;
    if (has_other_home(thread, site))
        return site->kind == WAIT_INPUT ? site->longest_open && site->long_count == 1
                                        : longest_ns < SESSION_STALL_NS;
    if (site->retries && count >= ROUTINE)
        return true;
    if (site->kind == WAIT_INPUT)
        return !busy || longest_ns < SESSION_STALL_NS || count >= 4 * ROUTINE || site->longest_open;
    if (count >= ROUTINE) /* its home; but a sleep is as long as the program asks */
        return site->kind != WAIT_TIMER || longest_ns < SESSION_STALL_NS ||
               (double)longest_ns < 20 * (total_ns - (double)site->long_ns) /
                                        (double)(count - site->long_count + 1) ||
               count < 4 * site->long_count;
    return longest_ns < SESSION_STALL_NS || (!busy && mostly_waits(thread, life_ns));
}

/* The sleeps of one function, in all threads. */
struct group {
    enum finding_kind kind;
    string_id function;
    bool unclassed;
    const struct sleep_site *worst; /* has the longest */
    double total_ns, active_ns;
    uint64_t count, long_ns, stall_ns, stall_count;
    const struct surveyed_thread *last_thread;
    struct episodes episodes;
};

struct group_list {
    VECTOR(struct group) groups;
};

static struct group *group_of(struct group_list *list, enum finding_kind kind, string_id function,
                              bool unclassed)
{
    vector_each (group, &list->groups)
        if (group->kind == kind && group->function == function && group->unclassed == unclassed)
            return group;
    vector_push(&list->groups,
                (struct group){.kind = kind, .function = function, .unclassed = unclassed});
    return &list->groups.items[list->groups.count - 1];
}

static void add_site(struct group *group, const struct surveyed_thread *thread,
                     const struct sleep_site *site)
{
    if (!group->worst || site->longest.duration_ns > group->worst->longest.duration_ns)
        group->worst = site;
    if (group->last_thread != thread)
        group->active_ns += (double)(thread->on_cpu_ns + thread->runnable_ns);
    group->last_thread = thread;
    group->total_ns += (double)sleep_site_ns(site);
    group->long_ns += site->long_ns;
    group->count += sleep_site_count(site);
    group->stall_ns += site->stall_ns;
    group->stall_count += site->stall_count;
    for (size_t i = 0; site->stalls && i < site->stalls->count; i++)
        episodes_add(&group->episodes, site->stalls->items[i]);
}

static void add_name(struct text *text, const char *before, const char *name)
{
    text_add(text, before);
    text_add_printable_string(text, name);
}

static void describe_culprit(struct diagnosis *diagnosis, const struct party *party,
                             struct text *text)
{
    const struct stack_table *table = diagnosis->session->table;
    if (!party->tid)
        return;
    text_printf(text, " The longest was %s thread %d", party->stack ? "ended by" : "held up by",
                party->tid);
    add_name(text, " (", party->comm);
    text_add(text, ")");
    if (own_function_of(&diagnosis->own, party->stack))
        add_name(text, " in ",
                 stack_table_string(table, own_function_of(&diagnosis->own, party->stack)));
    if (party->waited_ns)
        text_printf(text, ", which had waited %s %s", duration_text(party->waited_ns).text,
                    wait_kind_phrase(party->waited_kind));
    if (own_function_of(&diagnosis->own, party->waited_stack))
        add_name(text, " in ",
                 stack_table_string(table, own_function_of(&diagnosis->own, party->waited_stack)));
    text_add(text, ".");
}

static char *describe(struct diagnosis *diagnosis, const struct finding *finding,
                      const struct group *group, bool rare)
{
    const struct sleep_site *worst = group->worst;
    struct text text = {0};
    text_printf(&text, "It waited %s", wait_kind_phrase(worst->kind));
    text_add(&text, worst->retries ? ", in streaks of short sleeps," : "");
    if (worst->call) {
        text_printf(&text, " (%s", worst->call);
        add_name(&text, worst->file[0] ? " on " : "", worst->file);
        text_add(&text, ")");
    }
    bool estimated = !rare && (double)group->long_ns < group->total_ns;
    text_printf(&text, " %s%s time%s, for %s in all; the longest was %s%s.",
                estimated ? "about " : "", with_commas(finding->count).text, plural(finding->count),
                duration_text(finding->duration_ns).text, worst->longest_open ? "at least " : "",
                duration_text(finding->longest_ns).text);
    if (estimated)
        text_add(&text, " Short waits are estimated from those that were glimpsed.");
    if (group->unclassed)
        text_add(&text, " Whether it was held up or was waiting for work could not be seen.");
    describe_culprit(diagnosis, &worst->culprit, &text);
    return text.bytes;
}

static void report(struct diagnosis *diagnosis, const struct group *group)
{
    /* Among many slow writes, one slower still is no separate matter. */
    bool rare = group->stall_count && (double)group->stall_ns > group->total_ns / 3;
    double share = group->total_ns / (group->total_ns + group->active_ns);
    /* Short waits that were not classed are most often those that ended while they were read. */
    if (!rare && group->unclassed && group->worst->kind != WAIT_FUTEX)
        return;
    if (!rare && (group->total_ns < fmax(LEAST_TOTAL_NS, LEAST_RUN_SHARE * diagnosis->run_ns) ||
                  share < LEAST_ACTIVE_SHARE))
        return;
    enum wait_kind kind = group->worst->kind;
    struct finding *finding =
        diagnosis_add(diagnosis, group->kind, group->function, group->worst->stack);
    finding->duration_ns = rare ? group->stall_ns : (uint64_t)group->total_ns;
    finding->longest_ns = group->worst->longest.duration_ns;
    finding->count = rare ? group->stall_count : group->count;
    finding->count_of = "waits";
    finding->share = share;
    finding->share_of = "the time that its threads had work";
    finding->episodes = group->episodes;
    bool for_another = kind == WAIT_LOCK || kind == WAIT_CONDITION || kind == WAIT_INPUT;
    finding->role = for_another             ? ROLE_WAITS
                    : group->worst->retries ? ROLE_MAY_WAIT
                                            : ROLE_MAY_HOLD;
    /* Many short waits for a lock are usually the symptom of what is done while it is held. */
    finding->weight = (rare ? RARE_WEIGHT : 0) + (group->kind == FINDING_IO ? 8
                                                  : rare                    ? 1
                                                                            : 0.3) *
                                                     group->total_ns / diagnosis->run_ns;
    if (group->unclassed)
        finding->weight = UNCLASSED_WEIGHT;
    finding->evidence = describe(diagnosis, finding, group, rare);
    if (group->worst->stack == EMPTY_STACK && diagnosis->session->sudo_command) {
        finding->next = xstrdup(diagnosis->session->sudo_command);
        return;
    }
    finding->next = rare ? xasprintf("cst trace --stalls %llums %s",
                                     (unsigned long long)(finding->longest_ns / 2 / NS_PER_MS),
                                     diagnosis->target)
                         : xasprintf("cst sample --off-cpu -o waits.html %s", diagnosis->target);
}

void diagnose_sleeps(struct diagnosis *diagnosis)
{
    struct group_list list = {0};
    vector_each (thread, &diagnosis->session->threads) {
        vector_each (site, &(*thread)->sites) {
            bool io = site->kind == WAIT_DISK || site->kind == WAIT_OUTPUT ||
                      site->kind == WAIT_INPUT || site->kind == WAIT_EVENTS;
            if (!is_idle(*thread, site))
                add_site(group_of(&list, io ? FINDING_IO : FINDING_STALL,
                                  own_function_of(&diagnosis->own, site->stack),
                                  is_unclassed(site->kind)),
                         *thread, site);
        }
    }
    vector_each (group, &list.groups)
        report(diagnosis, group);
    vector_free(&list.groups);
}
