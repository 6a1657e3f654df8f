#include "annotate/listing/line_totals.h"

struct source_line line_of_instruction(const struct listing *listing,
                                       const struct instruction *instruction)
{
    struct line_range range = instruction->lines;
    return range.count ? listing->table->lines.items[range.first + range.count - 1]
                       : (struct source_line){0};
}

struct share share_of_listing(const struct listing *listing, const struct profile *profile,
                              struct amount part)
{
    double whole = (double)listing->amount.weight;
    if (whole == 0)
        return (struct share){.value = 0, .low = 0, .high = 1};
    double samples = profile_effective_samples(profile) * whole / (double)profile->total.weight;
    return share_widen(share_estimate((double)part.weight, whole, samples), profile_bias(profile));
}

static struct line_total *total_for(struct line_totals *totals, const struct listing *listing,
                                    const struct instruction *instruction)
{
    struct line_total fresh = {.line = line_of_instruction(listing, instruction)};
    vector_each (total, &totals->all)
        if (same_source_line(total->line, fresh.line))
            return total;
    if (instruction->lines.count > 1)
        fresh.caller = listing->table->lines.items[instruction->lines.first];
    vector_push(&totals->all, fresh);
    return &totals->all.items[totals->all.count - 1];
}

static int compare_totals(const void *first, const void *second)
{
    const struct line_total *a = first, *b = second;
    return COMPARE(b->amount.weight, a->amount.weight)
               ?: COMPARE(a->line.file, b->line.file) ?: COMPARE(a->line.line, b->line.line);
}

struct line_totals line_totals_of(const struct listing *listing)
{
    struct line_totals totals = {0};
    vector_each (instruction, &listing->instructions) {
        if (!instruction->amount.weight || !line_of_instruction(listing, instruction).line)
            continue;
        struct line_total *total = total_for(&totals, listing, instruction);
        amount_add(&total->amount, instruction->amount);
        if (instruction->lines.count < 2 ||
            !same_source_line(total->caller, listing->table->lines.items[instruction->lines.first]))
            total->caller = (struct source_line){0}; /* it has no single caller */
    }
    vector_sort(&totals.all, compare_totals);
    return totals;
}
