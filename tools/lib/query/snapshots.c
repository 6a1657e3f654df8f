#include "query/snapshots.h"

#include <math.h>
#include <strings.h>

#include "profile/gauge.h"

bool snapshots_are_in(const struct query_result *result)
{
    return gauge_is_named(result->profile->event) || gauge_is_named(result->metric);
}

static bool is_input_key(const char *key)
{
    return strcasecmp(key, "input") == 0;
}

static size_t count_selected(const struct inputs *inputs, const struct selector *where)
{
    size_t count = 0;
    vector_each (input, &inputs->all) {
        bool selected = true;
        vector_each (condition, &where->conditions)
            selected &= !is_input_key(condition->key) || condition_holds(condition, input->name);
        count += selected;
    }
    return count;
}

static void divide_amount(struct amount *amount, double count)
{
    amount->weight = (uint64_t)round((double)amount->weight / count);
}

static void divide_profile(struct profile *profile, double count)
{
    double carry = 0;
    profile->total.weight = 0;
    vector_each (row, &profile->rows) {
        row->amount.weight = gauge_round((double)row->amount.weight / count, &carry);
        profile->total.weight += row->amount.weight;
    }
    profile->squared_weights /= count * count;
    profile->period = 0;
    /* Slices would show the snapshots themselves, which do not add up to their average. */
    slices_free(&profile->slices);
    profile->slices = (struct slices){0};
    profile->keeps_time = false;
}

void snapshots_average(struct query_result *result, const struct query *query,
                       const struct inputs *inputs)
{
    size_t count = count_selected(inputs, &query->where);
    if (count < 2 || !snapshots_are_in(result))
        return;
    for (size_t i = 0; i < query->by.count; i++) {
        if (is_input_key(query->by.items[i])) {
            notes_add(&result->notes,
                      "With --by input each snapshot counts whole, so the total is their sum, as "
                      "of %zu different processes. Without it, it is their average.",
                      count);
            return;
        }
    }
    divide_profile(result->profile, (double)count);
    vector_each (group, &result->groups)
        divide_profile(group->profile, (double)count);
    struct join_totals *join = &result->join;
    struct amount *const wholes[] = {&result->unfiltered, &join->joined,       &join->outside,
                                     &join->uncertain,    &join->not_in_table, &join->ambiguous};
    for (size_t i = 0; i < ARRAY_LENGTH(wholes); i++)
        divide_amount(wholes[i], (double)count);
    notes_add(&result->notes,
              "This is the average of %zu snapshots. --by input shows each, and their sum.", count);
}
