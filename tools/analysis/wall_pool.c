#include "analysis/wall_pool.h"

#include <math.h>

void pool_add_time(struct pool *pool, uint64_t start_ns, uint64_t duration_ns)
{
    if (!pool->total_ns)
        pool->first_ns = start_ns;
    pool->last_ns = start_ns + duration_ns;
    pool->total_ns += duration_ns;
}

/* Each part is the difference of two rounded running sums, so the parts add up to `placed_ns`. */
static void divide(const struct pool *pool, uint64_t placed_ns, double weights_ns,
                   struct profile *profile, const char *thread_name)
{
    double so_far_ns = 0;
    uint64_t given_ns = 0;
    vector_each (seen, &pool->sightings) {
        so_far_ns += seen->weight_ns;
        uint64_t part_ns = (uint64_t)llround(so_far_ns / weights_ns * (double)placed_ns) - given_ns;
        given_ns += part_ns;
        /* The wait that was seen is certain. Only what it stands for beyond itself is not. */
        uint64_t guessed_ns = part_ns > seen->duration_ns ? part_ns - seen->duration_ns : 0;
        struct amount amount = {1, part_ns, guessed_ns, (double)part_ns * (double)guessed_ns};
        profile_add_time(profile, thread_name, seen->stack, amount, seen->start_ns,
                         seen->start_ns + seen->duration_ns);
    }
}

void pool_settle(struct pool *pool, struct pool_rules rules, struct profile *profile,
                 const char *thread_name)
{
    double weights_ns = 0;
    vector_each (seen, &pool->sightings)
        weights_ns += seen->weight_ns;
    uint64_t placed_ns = pool->total_ns;
    if (!pool->sightings.count || (rules.partly_blind && weights_ns < (double)placed_ns))
        placed_ns = (uint64_t)weights_ns;
    divide(pool, placed_ns, weights_ns, profile, thread_name);

    struct amount rest = {.weight = pool->total_ns - placed_ns};
    if (placed_ns) { /* what is left after an estimate is an estimate too */
        rest.estimated = rest.weight;
        rest.variance = (double)rest.weight * weights_ns / (double)pool->sightings.count;
    }
    if (rest.weight) {
        frame_id label = stack_table_add_label(profile->table, rules.unseen);
        profile_add_time(profile, thread_name, stack_table_push(profile->table, EMPTY_STACK, label),
                         rest, pool->first_ns, pool->last_ns);
    }
    vector_free(&pool->sightings);
    pool->total_ns = 0;
}

/* The chance is the mean of min(length, gap between ticks) over the mean gap. */
double glimpse_weight_ns(uint64_t duration_ns, uint64_t tick_ns)
{
    if (duration_ns >= tick_ns)
        return (double)duration_ns;
    double mean_gap_ns = 0.75 * (double)tick_ns, length = (double)duration_ns / (double)tick_ns;
    return length <= 0.5 ? mean_gap_ns : mean_gap_ns * length / (length - pow(length - 0.5, 2));
}
