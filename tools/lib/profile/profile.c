#include "profile/profile.h"

#include <math.h>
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
    if (row.amount.samples && row.amount.squares == 0)
        row.amount.squares = pow((double)row.amount.weight, 2) / (double)row.amount.samples;
    struct amount amount = row.amount;
    uint32_t key[] = {row.thread, row.stack, row.labels};
    uint32_t id = intern_add(&profile->row_keys, key, sizeof key);
    if (id == profile->rows.count)
        vector_push(&profile->rows, row);
    else
        amount_add(&profile->rows.items[id].amount, amount);
    amount_add(&profile->total, amount);
    profile->squared_weights += amount.squares;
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

uint32_t profile_add(struct profile *profile, const struct sample *sample, const char *thread_name)
{
    struct profile_row row = {thread_id(profile, thread_name), sample->stack,
                              .amount = {.samples = 1, .weight = sample->weight}};
    return profile_add_amount(profile, row, sample->time_ns, sample->time_ns);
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

void profile_add_unsampled(struct profile *profile, uint32_t row, double weight)
{
    profile->rows.items[row].amount.unsampled += weight;
    profile->total.unsampled += weight;
}

void profile_spread_unsampled(struct profile *profile, double weight)
{
    vector_each (row, &profile->rows)
        row->amount.unsampled +=
            weight * (double)row->amount.weight / (double)(profile->total.weight ?: 1);
    profile->total.unsampled += weight;
}

void profile_set_effective_samples(struct profile *profile, double samples)
{
    double factor = profile_effective_samples(profile) / samples;
    vector_each (row, &profile->rows)
        row->amount.squares *= factor;
    profile->total.squares *= factor;
    profile->squared_weights *= factor;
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

/* Kish's number suits a part whose samples weigh as the others do. One that has the heavy samples
 * is less certain. This is the number that the variance of its own ratio gives, if that is less.
 * Of bytes, the heavy samples are large blocks, which are never missed. */
static double effective_samples_for(const struct profile *profile, struct amount part)
{
    double samples = profile_effective_samples(profile);
    if (profile->weight_is_bytes || !part.weight || part.weight >= profile->total.weight ||
        profile->total.squares <= 0)
        return samples;
    double share = (double)part.weight / (double)profile->total.weight;
    double of_squares = part.squares / profile->total.squares;
    double excess = of_squares * (1 - share) / share + (1 - of_squares) * share / (1 - share);
    return samples / fmax(1, excess);
}

struct share profile_share(const struct profile *profile, struct amount part)
{
    double weight = (double)part.weight, whole = (double)profile->total.weight;
    if (profile->uncounted)
        return (struct share){.value = whole > 0 ? weight / whole : 0, .low = 0, .high = 1};
    if (profile->elapsed)
        return share_widen(share_with_variance(weight, whole, part.variance),
                           part.estimated ? profile_bias(profile) : 0);
    return share_widen(share_estimate(weight, whole, effective_samples_for(profile, part)),
                       profile_bias(profile));
}

double profile_effective_samples(const struct profile *profile)
{
    double weight = (double)profile->total.weight;
    return profile->squared_weights > 0 ? weight * weight / profile->squared_weights : 0;
}

bool profile_has_unequal_samples(const struct profile *profile)
{
    return profile_effective_samples(profile) < 0.9999 * (double)profile->total.samples;
}

double profile_bias(const struct profile *profile)
{
    return fmin(1, profile->total.unsampled / (double)(profile->total.weight ?: 1));
}
