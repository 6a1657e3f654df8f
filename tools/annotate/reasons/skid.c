/* Where each suspect's delay would be sampled, and how many samples are there.
 *
 * An interrupt waits for the oldest instruction to finish, and then reports the next. So a slow
 * instruction casts a shadow on those just after it and on the users of its result, and a
 * mispredicted branch casts one on the start of each of its arms. */
#include <math.h>

#include "annotate/reasons/region.h"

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
    const struct instruction *all = listing->instructions.items, *from = &all[walk.index];
    if (from->flow != FLOW_JUMP && from->flow != FLOW_RETURN)
        go_to(pending, inquiry, walk, walk.index + 1);
    if (from->flow != FLOW_JUMP && from->flow != FLOW_CONDITIONAL)
        return;
    ptrdiff_t target = from->target ? listing_index_at(listing, from->target) : -1;
    if (target >= 0)
        go_to(pending, inquiry, walk, (size_t)target);
    if (from->target || walk.steps > 1)
        return;
    /* A jump through a table: any block may be one of its arms. */
    for (size_t i = 1; i < listing->instructions.count; i++)
        if (all[i].begins_block || all[i - 1].flow == FLOW_JUMP || all[i - 1].flow == FLOW_RETURN)
            go_to(pending, inquiry, walk, i);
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
