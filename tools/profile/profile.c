#include "profile/profile.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"

struct profile *profile_new(struct stack_table *table)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->table = table;
    return profile;
}

struct profile profile_like(const struct profile *model)
{
    struct profile profile = *model;
    profile.row_keys = (struct intern){0};
    memset(&profile.rows, 0, sizeof profile.rows);
    profile.total = (struct amount){0};
    profile.squared_weights = 0;
    profile.slices = (struct slices){0};
    return profile;
}

struct profile *profile_new_like(const struct profile *model)
{
    struct profile *profile = xmalloc(sizeof *profile);
    *profile = profile_like(model);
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

static uint64_t since_start_ns(const struct profile *profile, uint64_t time_ns)
{
    return time_ns > profile->start_ns ? time_ns - profile->start_ns : 0;
}

uint32_t profile_add_amount(struct profile *profile, struct profile_row row, uint64_t from_ns,
                            uint64_t to_ns)
{
    struct amount amount = row.amount;
    uint32_t key[] = {row.thread, row.stack, row.labels};
    uint32_t id = intern_add(&profile->row_keys, key, sizeof key);
    if (id == profile->rows.count)
        vector_push(&profile->rows, row);
    else
        amount_add(&profile->rows.items[id].amount, amount);
    amount_add(&profile->total, amount);
    if (amount.samples)
        profile->squared_weights +=
            (double)amount.weight * (double)amount.weight / (double)amount.samples;
    if (profile->keeps_time)
        slices_spread(
            &profile->slices, since_start_ns(profile, from_ns), since_start_ns(profile, to_ns),
            (struct slice_cell){.row = id, .samples = amount.samples, .weight = amount.weight});
    return id;
}

static string_id thread_id(struct profile *profile, const char *name)
{
    return stack_table_add_string(profile->table, *name ? name : UNNAMED);
}

void profile_add(struct profile *profile, const struct sample *sample, const char *thread_name)
{
    struct profile_row row = {thread_id(profile, thread_name), sample->stack,
                              .amount = {.samples = 1, .weight = sample->weight}};
    profile_add_amount(profile, row, sample->time_ns, sample->time_ns);
}

void profile_add_time(struct profile *profile, const char *thread_name, stack_id stack,
                      struct amount amount, uint64_t from_ns, uint64_t to_ns)
{
    if (!amount.weight)
        return;
    string_id thread = thread_id(profile, thread_name);
    profile_add_amount(profile, (struct profile_row){thread, stack, .amount = amount}, from_ns,
                       to_ns);
}

struct short_text profile_weight_text(const struct profile *profile, double weight)
{
    uint64_t whole = (uint64_t)(weight + 0.5);
    if (profile->weight_is_time)
        return duration_text(whole);
    if (profile->weight_is_bytes)
        return bytes_text(whole);
    double value = profile->weight_is_millionths ? weight / MILLION : weight;
    if (value >= 10000 || value == (double)(uint64_t)value)
        return with_commas((uint64_t)(value + 0.5));
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.5g", value);
    return result;
}

struct share profile_share(const struct profile *profile, struct amount part)
{
    double weight = (double)part.weight, whole = (double)profile->total.weight;
    if (profile->uncounted)
        return (struct share){.value = whole > 0 ? weight / whole : 0, .low = 0, .high = 1};
    return profile->elapsed ? share_with_variance(weight, whole, part.variance)
                            : share_estimate(weight, whole, profile_effective_samples(profile));
}

double profile_effective_samples(const struct profile *profile)
{
    double weight = (double)profile->total.weight;
    return profile->squared_weights > 0 ? weight * weight / profile->squared_weights : 0;
}
