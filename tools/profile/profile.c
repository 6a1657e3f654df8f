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

void profile_add(struct profile *profile, const struct sample *sample, const char *thread_name)
{
    uint32_t key[] = {stack_table_add_string(profile->table, thread_name), sample->stack};
    uint32_t row = intern_add(&profile->row_keys, key, sizeof key);
    if (row == profile->rows.count)
        vector_push(&profile->rows, (struct profile_row){.thread = key[0], .stack = key[1]});
    struct amount amount = {.samples = 1, .weight = sample->weight};
    amount_add(&profile->rows.items[row].amount, amount);
    amount_add(&profile->total, amount);
    profile->squared_weights += (double)sample->weight * (double)sample->weight;
    if (profile->keeps_time) {
        uint64_t since_start_ns =
            sample->time_ns > profile->start_ns ? sample->time_ns - profile->start_ns : 0;
        slices_add(&profile->slices, since_start_ns, row, sample->weight);
    }
}

double profile_effective_samples(const struct profile *profile)
{
    double weight = (double)profile->total.weight;
    return profile->squared_weights > 0 ? weight * weight / profile->squared_weights : 0;
}
