#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "profile/formats/folded.h"
#include "profile/functions.h"

/* Adds `count` samples of a stack written "main parse token". */
static void add(struct profile *profile, const char *thread, const char *names, int count)
{
    struct sample sample = {.weight = 1000};
    char *copy = xstrdup(names), *rest = copy;
    for (const char *name; (name = strsep(&rest, " "));)
        sample.stack = stack_table_push(profile->table, sample.stack,
                                        stack_table_add_label(profile->table, name));
    while (count--)
        profile_add(profile, &sample, thread);
    free(copy);
}

static void release(struct profile *profile)
{
    stack_table_free(profile->table);
    profile_free(profile);
}

Test(profile, folded_lines_count_samples_and_keep_names_as_text)
{
    struct profile *profile = profile_new(stack_table_new());
    add(profile, "b", "main work", 2);
    add(profile, "a;x\n\xff", "main", 1);
    add(profile, "b", "main work", 3);
    profile->lost = 4;
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    folded_write(profile, stream);
    fclose(stream);
    cr_assert_str_eq(text, "[lost] 4\na:x\\x0a\\xff;main 1\nb;main;work 5\n");
    free(text);
    release(profile);
}

Test(profile, recursion_counts_once_in_a_total)
{
    struct profile *profile = profile_new(stack_table_new());
    add(profile, "t", "main walk walk walk", 6);
    add(profile, "t", "main walk leaf", 3);
    add(profile, "t", "main", 1);
    struct function_list list = functions_of(profile);
    const struct function_row *walk = &list.rows.items[0];
    cr_assert_str_eq(walk->name, "walk");
    cr_assert(walk->self.samples == 6 && walk->total.samples == 9 && walk->self.weight == 6000);
    cr_assert_float_eq(walk->total_share.value, 0.9, 1e-12);
    vector_free(&list.rows);
    release(profile);
}

Test(profile, one_heavy_sample_is_worth_little_more_than_one)
{
    struct profile *profile = profile_new(stack_table_new());
    add(profile, "t", "main", 100);
    cr_assert_float_eq(profile_effective_samples(profile), 100, 1e-9);
    profile_add(profile, &(struct sample){.weight = 10000000}, "t");
    cr_assert_lt(profile_effective_samples(profile), 1.1);
    release(profile);
}

Test(share, intervals_cover_the_truth_95_times_in_100)
{
    const double truths[] = {0.02, 0.15, 0.4, 0.9};
    const int trials = 4000, samples = 2000;
    unsigned short seed[3] = {7, 8, 9};
    for (size_t i = 0; i < ARRAY_LENGTH(truths); i++) {
        int covered = 0;
        for (int trial = 0; trial < trials; trial++) {
            int hits = 0;
            for (int n = 0; n < samples; n++)
                hits += erand48(seed) < truths[i];
            struct share share = share_estimate(hits, samples, samples);
            covered += share.low <= truths[i] && truths[i] <= share.high;
        }
        cr_expect_float_eq((double)covered / trials, 0.95, 5 * sqrt(0.95 * 0.05 / trials),
                           "share %g: %d", truths[i], covered);
    }
}
