#include "fleet/query/instants.h"

#include "base/clock.h"

/* Series that together have less of the weight do not cost the others their fine steps. */
#define NEGLIGIBLE_SHARE 0.1
/* Hosts that take turns fill each bucket of their sum, though not evenly. */
#define STEP_MIN_NS (60 * NS_PER_S)

enum {
    PAUSES_PER_STEP = 3 /* at least */
};

struct weighted_pause {
    uint64_t pause_ns;
    double weight;
};

void instants_add(struct instants *instants, const struct bucket *bucket)
{
    if (bucket->width_ns == tier_width_ns[0])
        vector_push(&instants->buckets, (uint32_t)(bucket->start_ns / bucket->width_ns));
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The upper quartile, since uploads that are 15 s apart lie one and two buckets apart in turn.
 * A single pause is not yet a usual one, so that gives 0. */
static uint64_t usual_pause_ns(struct instants *instants)
{
    VECTOR(uint32_t) pauses = {0};
    vector_sort(&instants->buckets, compare_numbers);
    for (size_t i = 1; i < instants->buckets.count; i++) {
        uint32_t pause = instants->buckets.items[i] - instants->buckets.items[i - 1];
        if (pause)
            vector_push(&pauses, pause);
    }
    vector_sort(&pauses, compare_numbers);
    uint64_t usual = pauses.count > 1 ? pauses.items[(pauses.count - 1) * 3 / 4] : 0;
    vector_free(&pauses);
    return usual * tier_width_ns[0];
}

static int longest_first(const void *a, const void *b)
{
    return COMPARE(((const struct weighted_pause *)b)->pause_ns,
                   ((const struct weighted_pause *)a)->pause_ns);
}

uint64_t instants_pause_ns(const struct instants_list *list, double whole)
{
    VECTOR(struct weighted_pause) pauses = {0};
    vector_each (series, &list->all)
        vector_push(&pauses, (struct weighted_pause){usual_pause_ns(*series), (*series)->weight});
    vector_sort(&pauses, longest_first);
    uint64_t pause_ns = 0;
    double passed = 0;
    vector_each (pause, &pauses) {
        passed += pause->weight;
        if (passed > NEGLIGIBLE_SHARE * whole) {
            pause_ns = pause->pause_ns;
            break;
        }
    }
    vector_free(&pauses);
    return pause_ns;
}

uint64_t instants_step_ns(uint64_t pause_ns)
{
    uint64_t step_ns = PAUSES_PER_STEP * pause_ns;
    return !pause_ns || step_ns > STEP_MIN_NS ? step_ns : STEP_MIN_NS;
}
