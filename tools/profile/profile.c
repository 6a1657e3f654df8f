#include "profile/profile.h"

struct profile *profile_new(struct stack_table *table)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->table = table;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    intern_free(&profile->row_keys);
    vector_free(&profile->rows);
    slices_free(&profile->slices);
    free(profile);
}

static uint32_t add_to_row(struct profile *profile, const char *thread_name, stack_id stack,
                           struct amount amount)
{
    uint32_t key[] = {stack_table_add_string(profile->table, thread_name), stack};
    uint32_t row = intern_add(&profile->row_keys, key, sizeof key);
    if (row == profile->rows.count)
        vector_push(&profile->rows, (struct profile_row){.thread = key[0], .stack = key[1]});
    amount_add(&profile->rows.items[row].amount, amount);
    amount_add(&profile->total, amount);
    return row;
}

static uint64_t since_start_ns(const struct profile *profile, uint64_t time_ns)
{
    return time_ns > profile->start_ns ? time_ns - profile->start_ns : 0;
}

void profile_add(struct profile *profile, const struct sample *sample, const char *thread_name)
{
    struct amount amount = {.samples = 1, .weight = sample->weight};
    uint32_t row = add_to_row(profile, thread_name, sample->stack, amount);
    profile->squared_weights += (double)sample->weight * (double)sample->weight;
    if (profile->keeps_time)
        slices_add(&profile->slices, since_start_ns(profile, sample->time_ns), row, sample->weight);
}

void profile_add_time(struct profile *profile, const char *thread_name, stack_id stack,
                      struct amount amount, uint64_t from_ns, uint64_t to_ns)
{
    if (!amount.weight)
        return;
    uint32_t row = add_to_row(profile, thread_name, stack, amount);
    if (profile->keeps_time)
        slices_spread(
            &profile->slices, since_start_ns(profile, from_ns), since_start_ns(profile, to_ns),
            (struct slice_cell){.row = row, .samples = amount.samples, .weight = amount.weight});
}

struct share profile_share(const struct profile *profile, struct amount part)
{
    double weight = (double)part.weight, whole = (double)profile->total.weight;
    return profile->elapsed ? share_with_variance(weight, whole, part.variance)
                            : share_estimate(weight, whole, profile_effective_samples(profile));
}

double profile_effective_samples(const struct profile *profile)
{
    double weight = (double)profile->total.weight;
    return profile->squared_weights > 0 ? weight * weight / profile->squared_weights : 0;
}
