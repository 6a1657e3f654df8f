/* The evidence for a reason, and a region's pace, in words. */
#include <math.h>
#include <stdio.h>

#include "annotate/reasons/region.h"

const char *verdict_kind_name(enum verdict_kind kind)
{
    static const char *const names[] = {
        [VERDICT_EXPLAINED] = "explained",
        [VERDICT_FLAT_OUT] = "flat-out",
        [VERDICT_UNEXPLAINED] = "unexplained",
    };
    return names[kind];
}

const char *reason_advice(enum reason_kind kind)
{
    static const char *const advice[] = {
        [REASON_DCACHE_MISS] = "Visit memory in order, make the data smaller, or fetch it earlier.",
        [REASON_ICACHE_MISS] = "Make the hot code smaller: unroll and inline less.",
        [REASON_BRANCH_MISS] = "Compute the result without a branch, or group like cases together.",
        [REASON_BUSY_UNIT] = "Use a cheaper operation, such as a multiplication for a division.",
        [REASON_DEPENDENCY] = "Shorten the chain, or work on several independent ones at once.",
    };
    return advice[kind];
}

static const char *iteration_word(const struct region *region)
{
    return region->loop == NO_LOOP ? "call" : "iteration";
}

static void describe_rate(struct text *text, double events, double executions, const char *what)
{
    if (executions > 0)
        text_printf(text, "%.0f%% of its runs %s", fmin(100, 100 * events / executions), what);
    else
        text_printf(text, "about %s of its runs %s", with_commas((uint64_t)events).text, what);
}

static void describe(struct text *text, const struct region *region, const struct suspect *suspect)
{
    const struct facts *facts = &region->inquiry->facts[suspect->index];
    const struct instruction_counts *counts = &facts->counts;
    double runs = region->inquiry->counted ? counts->executions : 0;
    switch (suspect->kind) {
    case REASON_DCACHE_MISS:
        if (counts->first_level_misses == 0) {
            describe_rate(text, counts->last_level_misses, runs, "miss the last-level cache");
            break;
        }
        describe_rate(text, counts->first_level_misses, runs, "miss the first-level cache");
        if (runs > 0 && counts->last_level_misses >= 0.005 * runs)
            text_printf(text, ", %.0f%% the last",
                        fmin(100, 100 * counts->last_level_misses / runs));
        if (suspect->streams)
            text_add(text, "; in order, so bandwidth is the limit");
        else if (facts->chain_cycles > 0)
            text_add(text, "; each waits for the one before");
        break;
    case REASON_ICACHE_MISS:
        describe_rate(text, counts->instruction_misses, runs, "miss the instruction cache");
        break;
    case REASON_BRANCH_MISS:
        describe_rate(text, counts->mispredictions, runs, "are mispredicted");
        break;
    case REASON_BUSY_UNIT:
        if (facts->divides || !region->unit)
            text_add(text, "the divider");
        else
            text_printf(text, "unit %s", region->unit);
        text_printf(text, " is busy for %.1f cycles per %s, by %s",
                    region->unit_cycles / region->iterations, iteration_word(region),
                    region->unit ? "llvm-mca" : "typical timings");
        break;
    case REASON_DEPENDENCY:
        text_printf(text, "on a chain of %.1f cycles per %s, by %s",
                    region->chain_cycles / region->iterations, iteration_word(region),
                    region->chain_by_mca ? "llvm-mca" : "typical timings");
        break;
    }
    double modelled =
        suspect->kind == REASON_BUSY_UNIT ? region->unit_cycles : region->chain_cycles;
    if (suspect->kind >= REASON_BUSY_UNIT && modelled > 1.2 * region->cycles)
        text_add(text, "; the real processor is quicker");
}

struct reason region_reason(const struct region *region, const struct suspect *suspect)
{
    struct reason reason = {
        .kind = suspect->kind,
        .source = region->inquiry->sources[suspect->kind],
        .culprit = region->inquiry->listing->instructions.items[suspect->index].address,
    };
    struct text text = {0};
    describe(&text, region, suspect);
    snprintf(reason.evidence, sizeof(reason.evidence), "%s", text_string(&text));
    text_free(&text);
    return reason;
}

static const char *conclusion(const struct region *region, enum verdict_kind kind)
{
    if (kind == VERDICT_FLAT_OUT)
        return " Little is lost to waiting: only fewer instructions would make it faster.";
    if (kind == VERDICT_EXPLAINED)
        return "";
    if (region->too_few)
        return " It has too few samples to judge.";
    if (!region->inquiry->counted)
        return " The code alone cannot tell whether its loads miss or its branches are "
               "mispredicted.";
    if (region->executions == 0)
        return " The run that was counted did not come here.";
    return " No cause that was looked for accounts for that.";
}

void region_summarise(const struct region *region, struct verdict *verdict)
{
    const struct inquiry *inquiry = region->inquiry;
    bool counted = inquiry->counted && region->iterations > 0;
    verdict->iteration_instructions = counted ? region->executions / region->iterations : NAN;
    verdict->iteration_ns = counted && inquiry->timed && inquiry->options->weight_is_time
                                ? (double)region->amount.weight / region->iterations
                                : NAN;
    struct text text = {0};
    if (isnan(region->cycles))
        text_printf(&text, "The time of one %s is not known.", iteration_word(region));
    else
        text_printf(
            &text,
            "One %s of %.0f instructions takes about %.1f cycles: %.2f instructions a cycle.",
            iteration_word(region), verdict->iteration_instructions,
            region->cycles / region->iterations, region->executions / region->cycles);
    text_add(&text, conclusion(region, verdict->kind));
    snprintf(verdict->summary, sizeof(verdict->summary), "%s", text_string(&text));
    text_free(&text);
}
