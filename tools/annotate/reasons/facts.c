/* Merges the evidence sources' counts into one set, and cuts the function into regions. */
#include <math.h>
#include <stddef.h>

#include "annotate/reasons/region.h"

/* A loop that ends sooner than this has no pace of its own: its delays spill into the outer one. */
static const double FEWEST_ITERATIONS = 4;

#define FIELD(name) offsetof(struct instruction_counts, name)

static double *field_of(struct instruction_counts *counts, size_t field)
{
    return (double *)((char *)counts + field);
}

/* Copies one count of every instruction, and says whether the evidence source had it. */
static bool take(struct inquiry *inquiry, const struct count_evidence *evidence, size_t field)
{
    bool known = false;
    for (size_t i = 0; evidence->by_index && i < inquiry->listing->instructions.count; i++) {
        double count = *field_of(&evidence->by_index[i], field);
        if (!isnan(count)) {
            *field_of(&inquiry->facts[i].counts, field) = count;
            known = true;
        }
    }
    return known;
}

/* The instruction that most often runs just before; itself if there is none. */
static size_t runs_before(const struct inquiry *inquiry, size_t index)
{
    const struct instruction *all = inquiry->listing->instructions.items;
    size_t best = index;
    double most = -1;
    if (index > 0 && all[index - 1].flow != FLOW_JUMP && all[index - 1].flow != FLOW_RETURN)
        most = inquiry->facts[best = index - 1].counts.executions;
    for (size_t i = 0; all[index].begins_block && i < inquiry->listing->instructions.count; i++)
        if (all[i].target == all[index].address && inquiry->facts[i].counts.executions >= most)
            most = inquiry->facts[best = i].counts.executions;
    return best;
}

/* An imprecise counter stops a few instructions late. Its counts go back to the nearest one that
 * can have caused them. */
static void undo_skid(struct inquiry *inquiry, size_t field)
{
    enum {
        FURTHEST = 8
    };
    const struct listing *listing = inquiry->listing;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        double *count = field_of(&inquiry->facts[i].counts, field);
        size_t at = i;
        for (int back = 0; *count > 0 && back < FURTHEST; back++) {
            at = runs_before(inquiry, at);
            const struct instruction *earlier = &listing->instructions.items[at];
            bool branches = earlier->flow == FLOW_CONDITIONAL ||
                            (earlier->flow != FLOW_NEXT && !earlier->target);
            if (field == FIELD(mispredictions) ? branches : earlier->loads || earlier->stores) {
                *field_of(&inquiry->facts[at].moved, field) += *count;
                *count = 0;
            }
        }
    }
    for (size_t i = 0; i < listing->instructions.count; i++)
        *field_of(&inquiry->facts[i].counts, field) += *field_of(&inquiry->facts[i].moved, field);
}

static enum reason_source take_best(struct inquiry *inquiry, size_t field)
{
    const struct evidence *evidence = inquiry->evidence;
    if (!take(inquiry, &evidence->measured, field))
        return take(inquiry, &evidence->simulated, field) ? SOURCE_SIMULATED : SOURCE_STATIC;
    if (!evidence->measured.precise && field != FIELD(instruction_misses))
        undo_skid(inquiry, field);
    return SOURCE_MEASURED;
}

/* The instructions of a block run equally often, however unevenly they were sampled. */
static void even_out_blocks(struct inquiry *inquiry)
{
    const struct listing *listing = inquiry->listing;
    for (size_t first = 0, end = 0; first < listing->instructions.count; first = end) {
        double sum = 0;
        do
            sum += inquiry->facts[end++].counts.executions;
        while (end < listing->instructions.count && !listing->instructions.items[end].begins_block);
        for (size_t i = first; i < end; i++)
            inquiry->facts[i].counts.executions = sum / (double)(end - first);
    }
}

static void count_executions(struct inquiry *inquiry)
{
    struct listing *listing = inquiry->listing;
    const struct evidence *evidence = inquiry->evidence;
    bool has_cycles = take(inquiry, &evidence->measured, FIELD(cycles));
    bool measured = take(inquiry, &evidence->measured, FIELD(executions));
    if (measured)
        even_out_blocks(inquiry);
    for (size_t i = 0; i < listing->instructions.count; i++) {
        const struct instruction_counts *counts = &inquiry->facts[i].counts;
        listing->instructions.items[i].cycles_per_execution =
            has_cycles && counts->executions > 0 ? counts->cycles / counts->executions : NAN;
    }
    inquiry->counted = measured || take(inquiry, &evidence->simulated, FIELD(executions));
    inquiry->timed = measured || (inquiry->counted && inquiry->options->same_work &&
                                  !evidence->simulated.partial);
    for (size_t i = 0; !inquiry->counted && i < listing->instructions.count; i++)
        inquiry->facts[i].counts.executions = 1;
}

double inquiry_iterations(const struct inquiry *inquiry, int loop)
{
    const struct listing *listing = inquiry->listing;
    if (loop != NO_LOOP)
        return inquiry->facts[listing->loops.items[loop].header].counts.executions;
    double most = 0;
    for (size_t i = 0; i < listing->instructions.count; i++)
        if (listing->instructions.items[i].loop == NO_LOOP)
            most = fmax(most, inquiry->facts[i].counts.executions);
    return most;
}

static int region_of(const struct inquiry *inquiry, int loop)
{
    while (inquiry->counted && loop != NO_LOOP) {
        int parent = inquiry->listing->loops.items[loop].parent;
        if (inquiry_iterations(inquiry, loop) >=
            FEWEST_ITERATIONS * inquiry_iterations(inquiry, parent))
            break;
        loop = parent;
    }
    return loop;
}

void inquiry_gather(struct inquiry *inquiry)
{
    const struct listing *listing = inquiry->listing;
    inquiry->facts = xcalloc(listing->instructions.count + 1, sizeof(*inquiry->facts));
    count_executions(inquiry);
    enum reason_source *sources = inquiry->sources;
    enum reason_source first = take_best(inquiry, FIELD(first_level_misses));
    enum reason_source last = take_best(inquiry, FIELD(last_level_misses));
    sources[REASON_DCACHE_MISS] = first == SOURCE_STATIC ? last : first;
    sources[REASON_ICACHE_MISS] = take_best(inquiry, FIELD(instruction_misses));
    sources[REASON_BRANCH_MISS] = take_best(inquiry, FIELD(mispredictions));
    sources[REASON_BUSY_UNIT] = sources[REASON_DEPENDENCY] = SOURCE_STATIC;

    for (int loop = NO_LOOP; loop < (int)listing->loops.count; loop++) {
        int region = region_of(inquiry, loop);
        for (size_t i = 0; i < listing->instructions.count; i++)
            if (listing->instructions.items[i].loop == loop)
                inquiry->facts[i].region = region;
    }
}

void region_count(struct region *region)
{
    const struct inquiry *inquiry = region->inquiry;
    const struct reasons_options *options = inquiry->options;
    region_each (i, region) {
        amount_add(&region->amount, inquiry->listing->instructions.items[i].amount);
        region->executions += inquiry->facts[i].counts.executions;
        region->cycles += inquiry->facts[i].counts.cycles;
    }
    region->iterations = inquiry_iterations(inquiry, region->loop);
    if (region->cycles == 0 && options->weight_is_time && options->cycle_ns > 0)
        region->cycles = (double)region->amount.weight / options->cycle_ns;
    if (!inquiry->timed || region->cycles == 0 || region->iterations == 0)
        region->cycles = NAN;
}
