#include "fleet/query/change_points.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "fleet/query/shifts.h"
#include "profile/compare/compare.h"

enum {
    CANDIDATES_MAX = 12,
    SHARP_STEPS_MIN = 3, /* fewer have no step that surely lies all inside */
};

struct candidate {
    uint32_t function;
    double weight;
    double movement; /* of its share between steps: the weighted sum of squares */
};

struct search {
    VECTOR(const struct step *) steps; /* those with weight */
    struct intern names;               /* of functions that ran themselves */
    uint32_t *function_of;             /* by a stack's index */
    VECTOR(struct candidate) candidates;
    struct share_step shares[CANDIDATES_MAX][STEPS_MAX];
    VECTOR(struct shift) shifts;
};

/* By name alone, so that a new build at a new path is the same function. */
static void find_functions(struct search *search, const struct fleet_tally *tally)
{
    const struct stack_table *table = tally->read.table;
    search->function_of = xcalloc(tally->stack_keys.count + 1, sizeof *search->function_of);
    for (size_t i = 0; i < tally->stack_keys.count; i++) {
        stack_id stack = tally->stacks[i].stack;
        size_t count = 0;
        const struct source_line *lines =
            stack ? stack_table_lines(table, stack_table_leaf(table, stack), &count) : NULL;
        string_id name = count ? lines[count - 1].function : tally->stacks[i].thread;
        search->function_of[i] = intern_add(&search->names, &name, sizeof name);
    }
}

static int most_movement_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return COMPARE(b->movement, a->movement) ?: COMPARE(a->function, b->function);
}

static void choose_candidates(struct search *search)
{
    uint32_t count = intern_count(&search->names);
    double *sums = xcalloc(count + 1, sizeof *sums), whole = 0;
    for (uint32_t i = 0; i < count; i++)
        vector_push(&search->candidates, (struct candidate){.function = i});
    vector_each (each, &search->steps) {
        const struct step *step = *each;
        double scale = 1 / (double)step->weight;
        for (size_t i = 0; i < step->cell_count; i++)
            sums[search->function_of[step->cells[i].stack]] += step->cells[i].weight;
        for (uint32_t i = 0; i < count; i++) {
            search->candidates.items[i].weight += sums[i];
            search->candidates.items[i].movement += sums[i] * sums[i] * scale;
            sums[i] = 0;
        }
        whole += (double)step->weight;
    }
    vector_each (candidate, &search->candidates)
        candidate->movement -= candidate->weight * candidate->weight / whole;
    vector_sort(&search->candidates, most_movement_first);
    search->candidates.count = count < CANDIDATES_MAX ? count : CANDIDATES_MAX;
    free(sums);
}

static void measure_candidates(struct search *search)
{
    uint8_t *places = xcalloc(intern_count(&search->names) + 1, 1); /* plus one; 0 for the others */
    for (size_t i = 0; i < search->candidates.count; i++)
        places[search->candidates.items[i].function] = (uint8_t)(i + 1);
    for (size_t at = 0; at < search->steps.count; at++) {
        const struct step *step = search->steps.items[at];
        double sums[CANDIDATES_MAX + 1] = {0};
        for (size_t i = 0; i < step->cell_count; i++) {
            uint8_t place = places[search->function_of[step->cells[i].stack]];
            if (place)
                sums[place] += step->cells[i].weight;
        }
        for (size_t i = 0; i < search->candidates.count; i++)
            search->shares[i][at] =
                (struct share_step){sums[i + 1], (double)step->weight, step->squared_weights};
    }
    free(places);
}

static int strongest_first(const void *first, const void *second)
{
    const struct shift *a = first, *b = second;
    return COMPARE(b->strength, a->strength) ?: COMPARE(a->first, b->first);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct shift *)a)->first, ((const struct shift *)b)->first);
}

/* The candidates were picked by looking, so the bar is set as if all functions had been tried. A
 * rare function shows nothing of how samples clump, so the common ones speak for it. */
static void test_candidates(struct search *search)
{
    double alpha = CHANGE_POINT_ALPHA / intern_count(&search->names),
           dispersion = COMPARE_ALLOWANCE;
    for (size_t i = 0; i < search->candidates.count && i < 3; i++)
        dispersion = fmax(dispersion, shifts_dispersion(search->shares[i], search->steps.count));
    for (size_t i = 0; i < search->candidates.count; i++) {
        struct shift found[SHIFTS_MAX];
        size_t count =
            shifts_find(search->shares[i], search->steps.count, alpha, dispersion, found);
        while (count)
            vector_push(&search->shifts, found[--count]);
    }
}

/* When one share rises others fall, so several functions find the same time. The strongest stays.
 * A lone step beside it is the bucket in which it began or ended. */
static void merge_shifts(struct search *search)
{
    size_t kept = 0;
    struct shift *shifts = search->shifts.items;
    vector_sort(&search->shifts, strongest_first);
    for (size_t i = 0; i < search->shifts.count; i++) {
        struct shift next = shifts[i], *beside = NULL;
        bool overlaps = false;
        for (size_t j = 0; j < kept; j++) {
            overlaps |= next.first < shifts[j].end && shifts[j].first < next.end;
            if (next.first == shifts[j].end || next.end == shifts[j].first)
                beside = &shifts[j];
        }
        if (overlaps)
            continue;
        if (!beside || next.end - next.first > 1)
            shifts[kept++] = next;
        else if (next.first == beside->end)
            beside->end++;
        else
            beside->first--;
    }
    search->shifts.count = kept;
    vector_sort(&search->shifts, earliest_first);
}

static double share_in(const struct share_step *shares, size_t first, size_t end)
{
    double part = 0, whole = 0;
    for (size_t i = first; i < end; i++) {
        part += shares[i].part;
        whole += shares[i].whole;
    }
    return part / whole;
}

static double share_outside(const struct search *search, const struct share_step *shares,
                            struct shift shift)
{
    double part = 0, whole = 0;
    for (size_t i = 0; i < search->steps.count; i++) {
        /* The other shifts are left out too, if that leaves anything. */
        double pull = i >= shift.first && i < shift.end ? 0 : 1;
        vector_each (other, &search->shifts)
            pull *= i >= other->first && i < other->end ? 1e-9 : 1;
        part += pull * shares[i].part;
        whole += pull * shares[i].whole;
    }
    return part / whole;
}

static struct change_point change_point_of(const struct search *search, struct shift shift,
                                           const struct stack_table *table)
{
    const struct step *first = search->steps.items[shift.first];
    const struct step *last = search->steps.items[shift.end - 1];
    /* It began and ended somewhere within its outer steps, which would water its share down. */
    bool sharp = shift.end - shift.first >= SHARP_STEPS_MIN;
    struct change_point change_point = {first->start_ns, last->end_ns,
                                        .lasting = shift.end == search->steps.count,
                                        .diluted = !sharp};
    double best = -INFINITY;
    for (size_t i = 0; i < search->candidates.count; i++) {
        double inside = share_in(search->shares[i], shift.first + sharp, shift.end - sharp);
        double outside = share_outside(search, search->shares[i], shift);
        /* If what one function lost went to many, its fall is the news. */
        double rise = inside > outside ? inside - outside : (outside - inside) / 4;
        if (rise <= best)
            continue;
        best = rise;
        const string_id *name = intern_get(&search->names, search->candidates.items[i].function);
        change_point.function = *name ? stack_table_string(table, *name) : UNNAMED;
        change_point.share_inside = inside;
        change_point.share_outside = outside;
    }
    return change_point;
}

void change_points_find(const struct fleet_tally *tally, struct fleet_result *result)
{
    struct search *search = xcalloc(1, sizeof *search);
    vector_each (step, &tally->steps.all)
        if (step->weight)
            vector_push(&search->steps, step);
    if (search->steps.count >= SHIFT_STEPS_MIN) {
        find_functions(search, tally);
        choose_candidates(search);
        measure_candidates(search);
        test_candidates(search);
        merge_shifts(search);
    }
    vector_each (shift, &search->shifts)
        vector_push(&result->change_points, change_point_of(search, *shift, result->table));
    free((void *)search->steps.items);
    intern_free(&search->names);
    free(search->function_of);
    vector_free(&search->candidates);
    vector_free(&search->shifts);
    free(search);
}
