#include "annotate/mca/path.h"

#include <stdint.h>

#define NOWHERE SIZE_MAX

/* An optional block belongs to the path if it runs in about half of the iterations. */
static const double OFTEN = 0.4;

struct place {
    size_t next[2]; /* by falling through, and by jumping */
    unsigned entries;
    double weight; /* in proportion to how often it runs */
    bool inside, visited;
};

static bool is_within(const struct listing *listing, int inner, int loop)
{
    while (inner != NO_LOOP && inner != loop)
        inner = listing->loops.items[inner].parent;
    return inner == loop;
}

static void link_places(const struct listing *listing, int loop, struct place *places)
{
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct instruction *instruction = &listing->instructions.items[i];
        struct place *place = &places[i];
        place->inside = is_within(listing, instruction->loop, loop);
        if (!place->inside)
            continue;
        enum flow flow = instruction->flow;
        bool falls = flow != FLOW_JUMP && flow != FLOW_RETURN;
        bool jumps = (flow == FLOW_JUMP || flow == FLOW_CONDITIONAL) && instruction->target;
        place->next[0] = falls && i + 1 < listing->instructions.count ? i + 1 : NOWHERE;
        ptrdiff_t target = jumps ? listing_index_at(listing, instruction->target) : -1;
        place->next[1] = target < 0 ? NOWHERE : (size_t)target;
        for (size_t way = 0; way < 2; way++) {
            if (place->next[way] != NOWHERE)
                places[place->next[way]].entries++;
        }
    }
}

/* Samples fall unevenly within a block, so each instruction gets its block's mean. */
static void weigh_by_samples(const struct listing *listing, struct place *places)
{
    const struct instruction *all = listing->instructions.items;
    for (size_t first = 0, end; first < listing->instructions.count; first = end) {
        uint64_t samples = all[first].amount.samples;
        for (end = first + 1; end < listing->instructions.count && !all[end].begins_block; end++)
            samples += all[end].amount.samples;
        for (size_t i = first; i < end; i++)
            places[i].weight = (double)samples / (double)(end - first);
    }
}

/* Where ways join, the weight is that of them all, and says nothing of this branch. */
static bool jump_is_likelier(const struct place *places, const struct place *branch, size_t header)
{
    const struct place *fallen = &places[branch->next[0]], *jumped = &places[branch->next[1]];
    bool fallen_joins = fallen->entries > 1 || branch->next[0] == header;
    bool jumped_joins = jumped->entries > 1 || branch->next[1] == header;
    if (fallen_joins == jumped_joins)
        return jumped->weight > fallen->weight;
    return jumped_joins ? fallen->weight <= OFTEN * branch->weight
                        : jumped->weight > OFTEN * branch->weight;
}

/* The cases of a switch are the places that nothing else leads to. */
static size_t likeliest_case(const struct place *places, size_t count)
{
    size_t best = NOWHERE;
    for (size_t i = 0; i < count; i++) {
        if (places[i].inside && !places[i].entries && !places[i].visited &&
            (best == NOWHERE || places[i].weight > places[best].weight))
            best = i;
    }
    return best;
}

static size_t step_from(const struct listing *listing, const struct place *places, size_t index,
                        size_t header)
{
    const struct place *place = &places[index];
    bool open[2];
    for (size_t way = 0; way < 2; way++) {
        size_t next = place->next[way];
        open[way] =
            next == header || (next != NOWHERE && places[next].inside && !places[next].visited);
    }
    if (open[0] && open[1])
        return place->next[jump_is_likelier(places, place, header)];
    if (open[0] || open[1])
        return place->next[open[1]];
    const struct instruction *instruction = &listing->instructions.items[index];
    bool computed = instruction->flow == FLOW_JUMP && !instruction->target;
    return computed ? likeliest_case(places, listing->instructions.count) : NOWHERE;
}

struct loop_path loop_path_find(const struct listing *listing, int loop,
                                const struct instruction_counts *counts)
{
    struct place *places = xcalloc(listing->instructions.count, sizeof *places);
    link_places(listing, loop, places);
    weigh_by_samples(listing, places);
    for (size_t i = 0; counts && i < listing->instructions.count; i++)
        places[i].weight = counts[i].executions;

    size_t header = listing->loops.items[loop].header;
    struct loop_path path = {0};
    vector_push(&path.indexes, header);
    while (path.indexes.count) {
        size_t last = path.indexes.items[path.indexes.count - 1];
        places[last].visited = true;
        size_t next = step_from(listing, places, last, header);
        if (next == header)
            break;
        if (next == NOWHERE)
            path.indexes.count--;
        else
            vector_push(&path.indexes, next);
    }
    free(places);
    return path;
}
