/* Intervals where samples differ in weight, and where some weight could not be sampled. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "profile/functions.h"

struct rig {
    struct stack_table *table;
    struct profile *profile;
    stack_id rare, common;
};

static struct rig rig_new(void)
{
    struct stack_table *table = stack_table_new();
    return (struct rig){table, profile_new(table),
                        stack_table_push(table, EMPTY_STACK, stack_table_add_label(table, "[a]")),
                        stack_table_push(table, EMPTY_STACK, stack_table_add_label(table, "[b]"))};
}

static void rig_free(struct rig rig)
{
    profile_free(rig.profile);
    stack_table_free(rig.table);
}

static uint32_t add(struct rig rig, stack_id stack, uint64_t weight)
{
    return profile_add(rig.profile, &(struct sample){.stack = stack, .weight = weight}, "app");
}

/* One thread has 100 heavy samples and the other 1,000 light ones, of the same weight in all. The
 * function has a fifth of the first. Kish's number alone covers the truth in 90% of these trials.
 */
Test(unsampled, a_function_with_the_heavy_samples_is_covered)
{
    unsigned short seed[] = {1, 2, 3};
    int covered = 0;
    for (int trial = 0; trial < 2000; trial++) {
        struct rig rig = rig_new();
        uint32_t row = add(rig, rig.rare, 0);
        for (int i = 0; i < 100; i++)
            add(rig, erand48(seed) < 0.2 ? rig.rare : rig.common, 1000);
        for (int i = 0; i < 1000; i++)
            add(rig, rig.common, 100);
        struct share share = profile_share(rig.profile, rig.profile->rows.items[row].amount);
        covered += share.low <= 0.1 && 0.1 <= share.high;
        rig_free(rig);
    }
    cr_assert_geq(covered, 1880);
}

Test(unsampled, unsampled_weight_widens_both_arms)
{
    struct rig rig = rig_new();
    for (int i = 0; i < 1000; i++)
        add(rig, i % 2 ? rig.rare : rig.common, 10);
    struct share plain = profile_share(rig.profile, rig.profile->rows.items->amount);
    profile_spread_unsampled(rig.profile, 2000);
    struct share wide = profile_share(rig.profile, rig.profile->rows.items->amount);
    cr_assert_float_eq(wide.value, 0.5, 1e-9);
    cr_assert_float_eq(wide.low, plain.low - 0.2, 1e-9);
    cr_assert_float_eq(wide.high, plain.high + 0.2, 1e-9);
    rig_free(rig);
}
