/* How fast a region could go if no load missed and no branch was mispredicted: the limits set by
 * its longest chain and by its busiest unit. llvm-mca's word counts where there is one. */

#include "annotate/reasons/dataflow.h"
#include "annotate/reasons/region.h"

/* An instruction that runs in fewer of the iterations is left out of the usual path. */
static const double USUAL_SHARE = 0.4;
static const double LEAST_OF_A_CHAIN = 0.7;

static const struct loop_model *model_of(const struct evidence *evidence, int loop)
{
    vector_each (model, &evidence->models)
        if (model->loop == loop)
            return model;
    return NULL;
}

/* From the header on, and round to it: compilers often put the header last. */
static size_t usual_path(const struct inquiry *inquiry, int loop, struct dataflow_step *steps)
{
    const struct listing *listing = inquiry->listing;
    size_t header = loop == NO_LOOP ? 0 : listing->loops.items[loop].header, count = 0;
    double least = USUAL_SHARE * inquiry_iterations(inquiry, loop);
    for (size_t i = 0; i < listing->instructions.count; i++) {
        size_t index = (header + i) % listing->instructions.count;
        if (listing->instructions.items[index].loop == loop &&
            inquiry->facts[index].counts.executions >= least)
            steps[count++] = (struct dataflow_step){.index = index};
    }
    return count;
}

static bool has_inner_loop(const struct listing *listing, int loop)
{
    vector_each (other, &listing->loops)
        if (other->parent == loop)
            return true;
    return false;
}

static void model_chain(struct region *region, int loop, const struct loop_model *model)
{
    const struct inquiry *inquiry = region->inquiry;
    const struct listing *listing = inquiry->listing;
    struct dataflow_step *steps = xcalloc(listing->instructions.count, sizeof(*steps));
    size_t count = usual_path(inquiry, loop, steps);
    double chain_cycles = dataflow_follow(listing, steps, count, loop != NO_LOOP);
    bool by_mca = model != NULL;
    /* With a loop cut out of it, a path is no chain. */
    bool whole = !has_inner_loop(listing, loop) || (loop != NO_LOOP && inquiry->counted);
    /* The calls of a function wait for each other only if each takes about as long as its chain. */
    if (loop == NO_LOOP)
        whole = whole && region->cycles >= LEAST_OF_A_CHAIN * chain_cycles * region->iterations;
    for (size_t i = 0; i < count; i++) {
        struct facts *facts = &inquiry->facts[steps[i].index];
        facts->steps_evenly = loop != NO_LOOP && loop == region->loop && !steps[i].scattered;
        facts->chain_cycles = by_mca || !whole ? 0 : steps[i].latency_cycles;
    }
    for (size_t i = 0; by_mca && i < model->count; i++)
        if (model->instructions[i].on_chain)
            inquiry->facts[model->instructions[i].index].chain_cycles =
                model->instructions[i].latency_cycles;
    if (by_mca || whole)
        region->chain_cycles +=
            inquiry_iterations(inquiry, loop) * (by_mca ? model->chain_cycles : chain_cycles);
    region->chain_by_mca |= by_mca;
    free(steps);
}

/* The divider, unless llvm-mca knows of a busier unit. */
static void model_unit(struct region *region, const struct loop_model *model)
{
    const struct inquiry *inquiry = region->inquiry;
    struct facts *facts = inquiry->facts;
    region_each (i, region) {
        facts[i].unit_cycles = dataflow_divider_cycles(&inquiry->listing->instructions.items[i]);
        facts[i].divides = facts[i].unit_cycles > 0;
        region->unit_cycles += facts[i].unit_cycles * facts[i].counts.executions;
    }
    if (!model || model->unit_cycles * region->iterations < region->unit_cycles / 2)
        return;
    region_each (i, region)
        facts[i].unit_cycles = 0;
    for (size_t i = 0; i < model->count; i++)
        facts[model->instructions[i].index].unit_cycles = model->instructions[i].unit_cycles;
    region->unit_cycles = model->unit_cycles * region->iterations;
    region->unit = model->unit;
}

void region_model(struct region *region)
{
    const struct inquiry *inquiry = region->inquiry;
    const struct listing *listing = inquiry->listing;
    model_chain(region, region->loop, model_of(inquiry->evidence, region->loop));
    for (int loop = 0; loop < (int)listing->loops.count; loop++)
        if (loop != region->loop &&
            inquiry->facts[listing->loops.items[loop].header].region == region->loop)
            model_chain(region, loop, model_of(inquiry->evidence, loop));
    model_unit(region, model_of(inquiry->evidence, region->loop));
}
