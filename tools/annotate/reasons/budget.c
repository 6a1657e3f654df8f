/* Shares out a region's real time among the causes.
 *
 * The model says what the work would take with no stalls. Only time beyond that can be laid to
 * misses and mispredictions, however many a simulator counted: Valgrind has no prefetcher, and its
 * predictor misses patterns that a real one learns. */
#include <math.h>

#include "annotate/reasons/region.h"

/* Where each suspect's delay would be sampled, and how many samples are there.
 *
 * An interrupt waits for the oldest instruction to finish, and then reports the next. So a slow
 * instruction casts a shadow on those just after it and on the users of its result, and a
 * mispredicted branch casts one on the start of each of its arms. */

enum {
    REACH = 10, /* instructions */
};

static const double ON_ITSELF = 0.3, ON_A_USER = 0.3;
/* What is left with each step. After a misprediction the pipeline is empty, so the next several
 * instructions are all slow. */
static const double FADING = 0.4, FADING_AFTER_BRANCH = 0.7, FAINTEST = 0.02;

struct walk {
    size_t index;
    int steps;
    double weight;
    unsigned __int128 waiting; /* registers that hold the suspect's result, or come from it */
};

static void cast(struct region *region, size_t suspect, size_t index, double weight)
{
    double sampled = (double)region->inquiry->listing->instructions.items[index].amount.weight;
    if (weight >= FADING_AFTER_BRANCH)
        region->suspects.items[suspect].close_share += sampled / (double)region->amount.weight;
    if (weight >= FAINTEST && region->inquiry->facts[index].region == region->loop)
        vector_push(
            &region->shadows,
            (struct shadow){suspect, index, weight * region->suspects.items[suspect].usual_cycles});
}

typedef VECTOR(struct walk) walks;

static void go_to(walks *pending, const struct inquiry *inquiry, struct walk walk, size_t index)
{
    walk.index = index;
    if (index < inquiry->listing->instructions.count && inquiry->facts[index].counts.executions > 0)
        vector_push(pending, walk);
}

static void go_on(walks *pending, const struct inquiry *inquiry, struct walk walk)
{
    const struct listing *listing = inquiry->listing;
    const struct instruction *from = &listing->instructions.items[walk.index];
    if (from->flow != FLOW_JUMP && from->flow != FLOW_RETURN)
        go_to(pending, inquiry, walk, walk.index + 1);
    ptrdiff_t target = listing_jump_target(listing, from);
    if (target >= 0)
        go_to(pending, inquiry, walk, (size_t)target);
    if (from->table && walk.steps <= 1)
        vector_each (arm, &from->table->targets)
            go_to(pending, inquiry, walk, *arm);
}

/* Cycles for one event: as a rule, and at worst. The ranges are wide, as processors differ and
 * misses overlap. What Valgrind finds in the last level may really be in memory, or miss the TLB.
 */
static const struct cost {
    double usual, most;
} FIRST_LEVEL_MISS = {10, 150}, LAST_LEVEL_MISS = {100, 1000}, STREAMED_LINE = {2, 60},
  INSTRUCTION_MISS = {10, 100}, MISPREDICTION = {18, 50};

static void suspect(struct region *region, enum reason_kind kind, size_t index, double events,
                    struct cost cost)
{
    if (events > 0 && cost.usual > 0)
        vector_push(&region->suspects, (struct suspect){.kind = kind,
                                                        .index = index,
                                                        .usual_cycles = events * cost.usual,
                                                        .most_cycles = events * cost.most});
}

static void cast_shadow(struct region *region, size_t suspect)
{
    const struct inquiry *inquiry = region->inquiry;
    const struct instruction *all = inquiry->listing->instructions.items;
    size_t start = region->suspects.items[suspect].index;
    enum reason_kind kind = region->suspects.items[suspect].kind;
    cast(region, suspect, start, kind == REASON_ICACHE_MISS ? 1 : ON_ITSELF);
    walks pending = {0};
    go_on(&pending, inquiry,
          (struct walk){start, 1, 1, kind == REASON_DCACHE_MISS ? all[start].writes : 0});
    while (pending.count > 0) {
        struct walk walk = pending.items[--pending.count];
        const struct instruction *instruction = &all[walk.index];
        if (walk.index == start)
            continue;
        bool uses = (instruction->reads & walk.waiting) != 0;
        cast(region, suspect, walk.index, uses ? fmax(walk.weight, ON_A_USER) : walk.weight);
        walk.waiting =
            uses ? walk.waiting | instruction->writes : walk.waiting & ~instruction->writes;
        walk.weight *= kind == REASON_BRANCH_MISS ? FADING_AFTER_BRANCH : FADING;
        if (uses)
            walk.weight = fmax(walk.weight, ON_A_USER);
        if (walk.steps++ < REACH)
            go_on(&pending, inquiry, walk);
    }
    vector_free(&pending);
}

/* An instruction's samples are split among the shadows on it. Afterwards a shadow's weight is its
 * share of the region's samples. */
void region_follow_skid(struct region *region)
{
    const struct listing *listing = region->inquiry->listing;
    for (size_t i = 0; i < region->suspects.count; i++)
        cast_shadow(region, i);
    double *depth = xcalloc(listing->instructions.count, sizeof(*depth));
    vector_each (shadow, &region->shadows)
        depth[shadow->index] += shadow->weight;
    vector_each (shadow, &region->shadows) {
        double weight = (double)listing->instructions.items[shadow->index].amount.weight;
        shadow->weight *= weight / (double)region->amount.weight / depth[shadow->index];
        region->suspects.items[shadow->suspect].share += shadow->weight;
    }
    free(depth);
}

/* What each cause costs. */

/* With less time than this for each, the mispredictions did not happen. */
static const double LEAST_MISPREDICTION_CYCLES = 6;
static const double SLOWEST_DIVISION_CYCLES = 100;

/* Instructions in a cycle at which there is little left to gain but by running fewer. */
static const double FLAT_OUT = 2.25;
/* Some unit is always the busiest. It is blamed only if it holds the loop below this many. */
static const double UNIT_BOUND = 1.25;
/* Shares of the time: for a cause to be named, and for all that are named to be an explanation. */
static const double NAMED = 0.2, EXPLAINED = 0.4;
/* A thread that shares its core takes up to this much longer, with no stall of its own. */
static const double CROWDING = 1.6;
/* Not all of a delay is sampled in its shadow. */
static const double SPILL = 1.5;

/* It goes through memory in order if its address comes from a counter, and most accesses through
 * those registers, by it or by its unrolled copies, find their line there. */
static bool streams(const struct region *region, size_t index)
{
    enum {
        NEARBY = 32
    };
    const struct inquiry *inquiry = region->inquiry;
    const struct instruction *all = inquiry->listing->instructions.items;
    if (!inquiry->facts[index].steps_evenly ||
        inquiry->sources[REASON_DCACHE_MISS] == SOURCE_MEASURED)
        return false;
    double misses = 0, accesses = 0;
    size_t first = index > NEARBY ? index - NEARBY : 0;
    for (size_t i = first; i < inquiry->listing->instructions.count && i <= index + NEARBY; i++)
        if ((all[i].loads || all[i].stores) && all[i].addresses == all[index].addresses &&
            all[i].loop == all[index].loop) {
            misses += inquiry->facts[i].counts.first_level_misses;
            accesses += inquiry->facts[i].counts.executions;
        }
    return misses <= 0.51 * accesses;
}

static void suspect_misses(struct region *region, size_t index)
{
    const struct instruction_counts *counts = &region->inquiry->facts[index].counts;
    double misses = fmax(counts->first_level_misses, counts->last_level_misses);
    if (misses == 0)
        return;
    double far = counts->last_level_misses / misses;
    struct cost cost = {FIRST_LEVEL_MISS.usual + far * LAST_LEVEL_MISS.usual,
                        FIRST_LEVEL_MISS.most + far * LAST_LEVEL_MISS.most};
    bool in_order = streams(region, index);
    suspect(region, REASON_DCACHE_MISS, index, misses, in_order ? STREAMED_LINE : cost);
    region->suspects.items[region->suspects.count - 1].streams = in_order;
}

/* The chain and the busiest unit work at the same time, so only the slower sets the pace. Some
 * models hold the divider for a division's whole latency, so one on the chain breaks a tie. */
static enum reason_kind limit_of(const struct region *region)
{
    double margin = 1.1;
    region_each (i, region)
        if (region->inquiry->facts[i].divides && region->inquiry->facts[i].chain_cycles > 0)
            margin = 0.75;
    return region->chain_cycles > margin * region->unit_cycles ? REASON_DEPENDENCY
                                                               : REASON_BUSY_UNIT;
}

static double limit_cycles(const struct region *region)
{
    return fmax(region->chain_cycles, region->unit_cycles);
}

/* The models are too gloomy about divisions, and about values that pass through memory, which some
 * processors keep in registers. Such a limit may be half as high, and must not hide a stall. */
static double least_limit_cycles(const struct region *region)
{
    region_each (i, region) {
        const struct facts *facts = &region->inquiry->facts[i];
        bool loads = region->inquiry->listing->instructions.items[i].loads;
        if (facts->divides || (loads && facts->steps_evenly && facts->chain_cycles > 0 &&
                               facts->counts.first_level_misses < facts->counts.executions / 1000))
            return limit_cycles(region) / 2;
    }
    return limit_cycles(region);
}

void region_list_suspects(struct region *region)
{
    enum reason_kind limit = limit_of(region);
    double surely = isnan(region->cycles) ? least_limit_cycles(region) : limit_cycles(region);
    bool limited =
        surely * (limit == REASON_DEPENDENCY ? FLAT_OUT : UNIT_BOUND) > region->executions;
    region_each (i, region) {
        const struct facts *facts = &region->inquiry->facts[i];
        suspect_misses(region, i);
        suspect(region, REASON_ICACHE_MISS, i, facts->counts.instruction_misses, INSTRUCTION_MISS);
        suspect(region, REASON_BRANCH_MISS, i, facts->counts.mispredictions, MISPREDICTION);
        double cycles = limit == REASON_DEPENDENCY ? facts->chain_cycles : facts->unit_cycles;
        if (limited || facts->divides)
            suspect(region, limit, i, facts->counts.executions,
                    (struct cost){cycles, facts->divides ? SLOWEST_DIVISION_CYCLES : cycles});
    }
}

/* Of all the suspects of one kind. */
struct claim {
    double usual_cycles, most_cycles, share;
    double close_share, streamed_share, dividing_share;
};

static struct claim claim_of(const struct region *region, enum reason_kind kind)
{
    struct claim claim = {0};
    vector_each (one, &region->suspects) {
        if (one->kind != kind)
            continue;
        claim.usual_cycles += one->usual_cycles;
        claim.most_cycles += one->most_cycles;
        claim.share += one->share;
        claim.close_share += fmin(one->close_share, one->share);
        claim.streamed_share += one->streams ? one->share : 0;
        claim.dividing_share += region->inquiry->facts[one->index].divides ? one->share : 0;
    }
    return claim;
}

/* Does the real run bear out what was simulated? */
static bool is_borne_out(const struct region *region, enum reason_kind kind, struct claim claim,
                         double cycles)
{
    /* With no time to check them against, the samples must be just where they would be. */
    if (isnan(region->cycles) && kind == REASON_BRANCH_MISS && claim.close_share < EXPLAINED)
        return false;
    double issue = region->executions / ISSUE_WIDTH;
    double spare = cycles - fmax(least_limit_cycles(region), CROWDING * issue);
    double least = kind == REASON_BRANCH_MISS
                       ? claim.usual_cycles / MISPREDICTION.usual * LEAST_MISPREDICTION_CYCLES
                       : 0;
    return spare >= fmax(least, NAMED * cycles);
}

static double stall_share(const struct region *region, enum reason_kind kind, double cycles)
{
    struct claim claim = claim_of(region, kind);
    if (region->inquiry->sources[kind] != SOURCE_MEASURED &&
        !is_borne_out(region, kind, claim, cycles))
        return 0;
    double issue = region->executions / ISSUE_WIDTH, room = cycles - issue;
    /* A prefetcher works while the loop does, so a stream costs only what is left over. */
    if (claim.streamed_share > claim.share / 2)
        room = isnan(region->cycles) ? 0 : cycles - CROWDING * fmax(limit_cycles(region), issue);
    return fmin(fmax(0, fmin(claim.most_cycles, room)) / cycles, claim.share * SPILL);
}

/* Could the time have gone to something that nobody counted? */
static bool may_stall_unseen(const struct region *region)
{
    const struct inquiry *inquiry = region->inquiry;
    unsigned branches = 0;
    region_each (i, region) {
        const struct instruction *instruction = &inquiry->listing->instructions.items[i];
        branches += instruction->flow == FLOW_CONDITIONAL;
        if ((instruction->flow != FLOW_NEXT && !instruction->target) ||
            instruction->flow == FLOW_CALL ||
            (instruction->loads && !inquiry->facts[i].steps_evenly))
            return true;
    }
    return branches > 1;
}

static double limit_share(const struct region *region, double cycles)
{
    struct claim claim = claim_of(region, limit_of(region));
    if (claim.usual_cycles == 0)
        return 0;
    /* The time of a division depends on its operands, so there the samples know best. */
    double dividing = fmin(claim.dividing_share, claim.most_cycles / cycles);
    /* A unit cannot be busy for longer than the loop took: there the model is wrong. */
    bool refuted = limit_of(region) == REASON_BUSY_UNIT && region->unit_cycles > 1.25 * cycles &&
                   claim.dividing_share == 0;
    if (refuted || (!region->inquiry->counted && may_stall_unseen(region)))
        return dividing;
    return fmax(dividing, fmin(1, limit_cycles(region) / cycles));
}

/* What stands in for the real time where that is not known. */
static double usual_cycles(const struct region *region)
{
    double cycles = fmax(limit_cycles(region), region->executions / ISSUE_WIDTH);
    for (enum reason_kind kind = 0; kind <= REASON_BRANCH_MISS; kind++)
        cycles += claim_of(region, kind).usual_cycles;
    return cycles;
}

enum verdict_kind region_share_out(struct region *region)
{
    if (region->executions == 0)
        return VERDICT_UNEXPLAINED;
    if (region->executions >= FLAT_OUT * region->cycles)
        return VERDICT_FLAT_OUT;
    double cycles = isnan(region->cycles) ? usual_cycles(region) : region->cycles;
    vector_each (one, &region->suspects) /* a rare event may be alone in casting a shadow */
        one->share = fmin(one->share, one->most_cycles / cycles);
    double *shares = region->shares, stalls = 0, named = 0;
    for (enum reason_kind kind = 0; kind <= REASON_BRANCH_MISS; kind++)
        stalls += shares[kind] = stall_share(region, kind, cycles);
    /* While the processor stalls, the chain and the unit catch up. */
    shares[limit_of(region)] = fmin(limit_share(region, cycles), 1 - stalls);
    for (enum reason_kind kind = 0; kind <= REASON_DEPENDENCY; kind++) {
        shares[kind] /= fmax(1, stalls);
        if (shares[kind] < NAMED)
            shares[kind] = 0;
        named += shares[kind];
    }
    if (named >= EXPLAINED)
        return VERDICT_EXPLAINED;
    for (enum reason_kind kind = 0; kind <= REASON_DEPENDENCY; kind++)
        shares[kind] = 0;
    return VERDICT_UNEXPLAINED;
}
