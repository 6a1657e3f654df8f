#include "triage/diagnosis.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/formats/named_frames.h"

#define OVERLAP_OF_ONE_CAUSE 0.6
#define SURELY_SAMPLED_NS (100 * NS_PER_MS) /* of CPU time */

static char *printable(const struct stack_table *table, string_id id)
{
    struct text text = {0};
    const char *name = stack_table_string(table, id);
    if (id)
        text_add_printable_string(&text, name);
    return text.bytes;
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, enum finding_kind kind,
                              string_id function, stack_id stack)
{
    const struct stack_table *table = diagnosis->session->table;
    bool unnamed = name_is_place(stack_table_string(table, function));
    struct finding finding = {
        .kind = kind,
        .function = printable(table, function),
        .named_caller =
            unnamed ? printable(table, own_named_function_of(&diagnosis->own, stack)) : NULL,
        .stack = stack,
        .share = NAN,
    };
    vector_push(&diagnosis->findings->list, finding);
    return &diagnosis->findings->list.items[diagnosis->findings->list.count - 1];
}

/* How much of `a`'s episodes coincide with those of `b` in other threads, from 0 to 1. */
static double overlap(const struct finding *a, const struct finding *b)
{
    double shared_ns = 0, total_ns = 0;
    for (const struct episode *x = a->episodes.items; x < a->episodes.items + a->episodes.count;
         x++) {
        double most_ns = 0;
        for (const struct episode *y = b->episodes.items; y < b->episodes.items + b->episodes.count;
             y++)
            if (x->tid != y->tid)
                most_ns = fmax(most_ns, (double)MIN(x->start_ns + x->duration_ns,
                                                    y->start_ns + y->duration_ns) -
                                            (double)MAX(x->start_ns, y->start_ns));
        shared_ns += most_ns;
        total_ns += (double)x->duration_ns;
    }
    return total_ns > 0 ? shared_ns / total_ns : 0;
}

/* A thread that sleeps or works with a lock held looks like a problem of its own. It is the reason
 * for the waiter's, and belongs in that one's evidence. */
static void fold_holders(struct findings *findings)
{
    vector_each (holder, &findings->list) {
        vector_each (waiter, &findings->list) {
            if (waiter->role <= holder->role || waiter->weight < RARE_WEIGHT ||
                holder->weight < RARE_WEIGHT || overlap(holder, waiter) < OVERLAP_OF_ONE_CAUSE)
                continue;
            if (holder->function && !strstr(waiter->evidence, holder->function)) {
                char *evidence =
                    xasprintf("%s Meanwhile another thread was %s in %s.", waiter->evidence,
                              holder->kind == FINDING_SPIN ? "busy" : "waiting", holder->function);
                free(waiter->evidence);
                waiter->evidence = evidence;
            }
            holder->weight = 0;
        }
    }
}

/* A function that is slow for another reason is hot, or waits for a CPU, as a matter of course. */
static void drop_side_effects(struct findings *findings)
{
    vector_each (minor, &findings->list)
        vector_each (major, &findings->list)
            if ((minor->kind == FINDING_HOT_CODE || minor->kind == FINDING_CPU_STARVED) &&
                major->weight > minor->weight && major->kind != FINDING_CPU_STARVED &&
                major->kind != FINDING_HOT_CODE && major->function && minor->function &&
                strcmp(major->function, minor->function) == 0)
                minor->weight = 0;
}

static int compare_findings(const void *a, const void *b)
{
    return COMPARE(((const struct finding *)b)->weight, ((const struct finding *)a)->weight);
}

/* What it took to find nothing must itself have been seen. */
static const char *blind_spot(const struct session *session)
{
    const struct run *run = session->run;
    if (session->denied_sleeps)
        return "the stacks of waiting threads could not be read";
    if (session->unclassed_stalls)
        return "the cause of some long waits could not be told";
    if (run->cpu_time_known && run->user_ns >= SURELY_SAMPLED_NS && !session->samples_seen)
        return "the program was busy, and no sample could be taken";
    return NULL;
}

void diagnose(const struct session *session, const char *target, struct findings *findings)
{
    struct diagnosis diagnosis = {.session = session,
                                  .target = target,
                                  .run_ns = (double)(session->run->end_ns - session->run->start_ns),
                                  .own = {.table = session->table},
                                  .findings = findings};
    /* In this order: each rule leaves out what those before it have explained. */
    diagnose_bursts(&diagnosis);
    diagnose_kernel_time(&diagnosis);
    diagnose_hot_code(&diagnosis);
    diagnose_starvation(&diagnosis);
    diagnose_sleeps(&diagnosis);
    fold_holders(findings);
    drop_side_effects(findings);
    findings->blind_spot = blind_spot(session);

    vector_sort(&findings->list, compare_findings);
    while (findings->list.count > FINDINGS_MAX ||
           (findings->list.count && findings->list.items[findings->list.count - 1].weight == 0))
        finding_free(&findings->list.items[--findings->list.count]);
    vector_free(&diagnosis.bursts.bursts);
    own_code_free(&diagnosis.own);
}
