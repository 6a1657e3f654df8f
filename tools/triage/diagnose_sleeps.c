/* The rules for time asleep: stalls, contended locks and slow I/O.
 *
 * models/offcpu/idle.h says at which sites a thread was held up. Here those sites are grouped by
 * function, and the groups that cost enough become findings.
 */
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "models/offcpu/idle.h"
#include "triage/diagnosis.h"

#define LEAST_TOTAL_NS 100e6   /* shorter ones must add up to this, */
#define LEAST_RUN_SHARE 0.08   /* to this much of the run, */
#define LEAST_ACTIVE_SHARE 0.3 /* and to this much of the time that their threads had work */
#define UNCLASSED_WEIGHT 1e-6  /* what may be idleness ranks below all that is known */

/* Nothing tells whether such a wait is a wait for work. */
static bool is_unclassed(enum wait_kind kind)
{
    return kind == WAIT_UNKNOWN || kind == WAIT_OTHER || kind == WAIT_FUTEX;
}

/* The sleeps of one function, in all threads. */
struct group {
    enum finding_kind kind;
    string_id function;
    bool unclassed;
    const struct wait_site *worst; /* has the longest */
    double total_ns, active_ns;
    uint64_t count, long_ns, stall_ns, stall_count;
    const struct session_thread *last_thread;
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

static void add_site(struct group *group, const struct session_thread *thread,
                     const struct wait_site *site)
{
    if (!group->worst || site->longest.duration_ns > group->worst->longest.duration_ns)
        group->worst = site;
    if (group->last_thread != thread)
        group->active_ns += (double)(thread->summary.on_cpu_ns + thread->summary.runnable_ns);
    group->last_thread = thread;
    group->total_ns += (double)wait_site_ns(&thread->summary, site);
    group->long_ns += site->long_ns;
    group->count += wait_site_count(&thread->summary, site);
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

static void describe_culprit(struct diagnosis *diagnosis, const struct blocker *blocker,
                             struct text *text)
{
    const struct stack_table *table = diagnosis->session->table;
    if (!blocker->tid)
        return;
    text_printf(text, " The longest was %s thread %d", blocker->stack ? "ended by" : "held up by",
                blocker->tid);
    add_name(text, " (", blocker->comm);
    text_add(text, ")");
    if (own_function_of(&diagnosis->own, blocker->stack))
        add_name(text, " in ",
                 stack_table_string(table, own_function_of(&diagnosis->own, blocker->stack)));
    if (blocker->waited_ns)
        text_printf(text, ", which had waited %s %s", duration_text(blocker->waited_ns).text,
                    wait_kind_phrase(blocker->waited_kind));
    if (own_function_of(&diagnosis->own, blocker->waited_stack))
        add_name(
            text, " in ",
            stack_table_string(table, own_function_of(&diagnosis->own, blocker->waited_stack)));
    text_add(text, ".");
}

static char *describe(struct diagnosis *diagnosis, const struct finding *finding,
                      const struct group *group, bool rare)
{
    const struct wait_site *worst = group->worst;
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
                duration_text(finding->duration_ns).text, worst->longest_cut ? "at least " : "",
                duration_text(finding->longest_ns).text);
    if (estimated)
        text_add(&text, " Short waits are estimated from off-CPU samples.");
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
    /* A trace of stalls would show nothing of a streak, since each of its sleeps is short. */
    finding->next = rare && !group->worst->retries
                        ? xasprintf("cst trace --stalls %llums %s",
                                    (unsigned long long)(finding->longest_ns / 2 / NS_PER_MS),
                                    diagnosis->target)
                        : xasprintf("cst sample --off-cpu -o waits.html %s", diagnosis->target);
}

void diagnose_sleeps(struct diagnosis *diagnosis)
{
    struct group_list list = {0};
    vector_each (thread, &diagnosis->session->threads) {
        vector_each (site, &(*thread)->summary.sites) {
            bool io = site->kind == WAIT_DISK || site->kind == WAIT_OUTPUT ||
                      site->kind == WAIT_INPUT || site->kind == WAIT_EVENTS;
            if (is_unclassed(site->kind) ||
                idle_judge_site(&(*thread)->summary, site).idleness == HELD_UP)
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
