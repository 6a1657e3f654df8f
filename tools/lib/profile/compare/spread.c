#include "profile/compare/spread.h"

#include <math.h>
#include <string.h>

enum {
    BATCHES_MAX = 24, /* long ones hide less correlation; many give a smaller t */
    BATCHES_MIN = 6,
};

struct measurer {
    const struct compare_tree *tree;
    size_t count;     /* of quantities */
    double *weights;  /* of the part at hand */
    double *previous; /* the last part's residuals */
    double whole, divisor;
    struct spread spread;
};

static void add_rows(double *weights, const struct profile *profile, const uint32_t *row_boxes)
{
    for (size_t i = 0; i < profile->rows.count; i++)
        weights[row_boxes[i]] += (double)profile->rows.items[i].amount.weight;
}

static void measure_values(struct measurer *m, const struct compared_side *side,
                           uint32_t *const *row_boxes)
{
    double *values = m->spread.values, squares = 0, unsampled = 0;
    bool counted = true;
    for (size_t i = 0; i < side->runs.count; i++) {
        const struct compared_run *run = &side->runs.items[i];
        add_rows(values, run->profile, row_boxes[i]);
        m->divisor += run->divisor > 0 ? run->divisor : NAN;
        squares += run->profile->squared_weights;
        unsampled += run->profile->total.unsampled;
        /* Measured time has no sampling error. In one run, the number of waits still limits what
         * can be said. */
        counted &= !run->profile->uncounted && !(run->profile->elapsed && side->runs.count > 1);
    }
    compare_tree_sum(m->tree, values);
    m->whole = values[0];
    for (size_t i = 1; i < m->count; i++)
        values[i] /= m->whole;
    values[QUANTITY_TOTAL] = m->whole / m->divisor;
    m->spread.bias = unsampled / m->whole;
    m->spread.samples = counted && squares > 0 ? m->whole * m->whole / squares : 0;
}

/* A share is a ratio of two sums. A part moves it by its residual: what the part gave the quantity,
 * less what a part of its size would give on average. Leaves `weights` cleared. */
static void add_part(struct measurer *m, double divisor, bool by_neighbours)
{
    compare_tree_sum(m->tree, m->weights);
    double size = m->weights[0];
    for (size_t i = 0; i < m->count; i++) {
        double value = m->spread.values[i];
        double residual = i == QUANTITY_TOTAL ? (size - value * divisor) / m->divisor
                                              : (m->weights[i] - value * size) / m->whole;
        double step = residual - m->previous[i];
        if (!by_neighbours)
            m->spread.variances[i] += residual * residual;
        else if (m->spread.parts)
            m->spread.variances[i] += step * step / 2;
        m->previous[i] = residual;
    }
    m->spread.parts++;
    memset(m->weights, 0, m->count * sizeof *m->weights);
}

/* Cuts the time from the first sample to the last into batches, and gives each slice its own.
 * Returns how many there are, or 0 if too few would hold anything. */
static size_t plan_batches(const struct slices *slices, size_t batch_of[SLICES_MAX],
                           size_t lengths[BATCHES_MAX])
{
    uint32_t first = SLICES_MAX, last = 0, filled = 0;
    vector_each (cell, &slices->cells) {
        first = cell->slice < first ? cell->slice : first;
        last = cell->slice > last ? cell->slice : last;
    }
    if (first > last)
        return 0;
    size_t span = last - first + 1, count = span < BATCHES_MAX ? span : BATCHES_MAX;
    for (size_t i = 0; i < span; i++)
        lengths[batch_of[first + i] = i * count / span]++;
    vector_each (cell, &slices->cells)
        filled |= 1U << batch_of[cell->slice];
    return __builtin_popcount(filled) < BATCHES_MIN ? 0 : count;
}

static void add_batches(struct measurer *m, const struct slices *slices, const uint32_t *row_boxes,
                        bool in_phases)
{
    size_t batch_of[SLICES_MAX] = {0}, lengths[BATCHES_MAX] = {0}, span = 0, filled = 0;
    size_t count = plan_batches(slices, batch_of, lengths);
    for (size_t batch = 0; batch < count; batch++)
        span += lengths[batch];
    for (size_t batch = 0; batch < count; batch++) {
        bool any = false;
        vector_each (cell, &slices->cells) {
            if (batch_of[cell->slice] == batch) {
                m->weights[row_boxes[cell->row]] += (double)cell->weight;
                any = true;
            }
        }
        filled += any;
        add_part(m, m->divisor * (double)lengths[batch] / (double)span, in_phases);
    }
    if (!count)
        return;
    m->spread.source = SPREAD_SLICES;
    /* Successive differences overlap, which costs a third of the degrees of freedom. */
    m->spread.degrees = (double)(filled - 1) * (in_phases ? 2.0 / 3 : 1);
}

struct spread spread_of(const struct compared_side *side, const struct compare_tree *tree,
                        uint32_t *const *row_boxes, bool in_phases)
{
    struct measurer m = {.tree = tree, .count = quantity_count(tree)};
    m.weights = xcalloc(m.count, sizeof(double));
    m.previous = xcalloc(m.count, sizeof(double));
    m.spread.values = xcalloc(m.count, sizeof(double));
    m.spread.variances = xcalloc(m.count, sizeof(double));
    measure_values(&m, side, row_boxes);

    const struct compared_run *runs = side->runs.items;
    if (side->runs.count > 1) {
        for (size_t i = 0; i < side->runs.count; i++) {
            add_rows(m.weights, runs[i].profile, row_boxes[i]);
            add_part(&m, runs[i].divisor, false);
        }
        m.spread.source = SPREAD_RUNS;
        m.spread.degrees = (double)side->runs.count - 1;
    } else {
        add_batches(&m, &runs->profile->slices, row_boxes[0], in_phases);
    }
    double parts = (double)m.spread.parts;
    for (size_t i = 0; parts > 1 && i < m.count; i++)
        m.spread.variances[i] *= parts / (parts - 1);
    free(m.weights);
    free(m.previous);
    return m.spread;
}

void spread_free(struct spread *spread)
{
    free(spread->values);
    free(spread->variances);
}
