#include "annotate/output/folding.h"

enum {
    BEFORE = 4, /* more than after, since samples skid forwards */
    AFTER = 2,
    SHORTEST_FOLD = 4,
    LONGEST_WHOLE_LOOP = 80,
};

static const double WARM_SHARE = 0.005, HOT_LOOP_SHARE = 0.05;

static void show(bool *shown, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        shown[i] = true;
}

static void unfold_short_intervals(bool *shown, size_t count)
{
    for (size_t from = 0, to; from < count; from = to + 1) {
        for (to = from; to < count && !shown[to];)
            to++;
        if (to - from < SHORTEST_FOLD)
            show(shown, from, to);
    }
}

/* Without the loops inside it. */
static double own_weight(const struct listing *listing, size_t index)
{
    double weight = (double)listing->loops.items[index].amount.weight;
    vector_each (inner, &listing->loops)
        if (inner->parent == (int)index)
            weight -= (double)inner->amount.weight;
    return weight;
}

bool *folding_choose(const struct listing *listing, bool all)
{
    size_t count = listing->instructions.count;
    double whole = (double)listing->amount.weight;
    bool *shown = xcalloc(count + AFTER + 1, sizeof *shown);
    for (size_t i = 0; i < count; i++) {
        const struct instruction *instruction = &listing->instructions.items[i];
        if (all || instruction->reason_count ||
            (double)instruction->amount.weight >= WARM_SHARE * whole)
            show(shown, i > BEFORE ? i - BEFORE : 0, i + AFTER + 1);
    }
    for (size_t i = 0; i < listing->loops.count; i++) {
        const struct loop *loop = &listing->loops.items[i];
        if (loop->last - loop->first < LONGEST_WHOLE_LOOP &&
            own_weight(listing, i) >= HOT_LOOP_SHARE * whole)
            show(shown, loop->first, loop->last + 1);
    }
    unfold_short_intervals(shown, count);
    return shown;
}
