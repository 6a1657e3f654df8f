#include "annotate/mca/loop_model.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "annotate/mca/chain.h"

enum {
    HOT_PERCENT = 2, /* of the function's samples, in the loop's own instructions */
    PATH_MAX_INSTRUCTIONS = 2000,
};

static bool is_hot(const struct listing *listing, int loop)
{
    uint64_t samples = 0;
    vector_each (instruction, &listing->instructions)
        samples += instruction->loop == loop ? instruction->amount.samples : 0;
    return samples && samples * 100 >= listing->amount.samples * HOT_PERCENT;
}

/* A call is left out, since llvm-mca would make up 100 cycles for it. */
static bool is_wanted(const struct instruction *instruction, int loop)
{
    return instruction->loop == loop && instruction->flow != FLOW_CALL;
}

/* An assembler would take an address for a distance, which may be out of reach. */
static char *line_for(const struct instruction *instruction)
{
    const char *text = instruction->assembly, *last = strrchr(text, ' ');
    bool has_address = (instruction->flow != FLOW_NEXT && instruction->target) ||
                       strncmp(text, "adr", strlen("adr")) == 0;
    return has_address && last ? xasprintf("%.*s .", (int)(last - text), text) : xstrdup(text);
}

static void note_omissions(const struct listing *listing, int loop, const struct loop_path *path,
                           const char **lines, struct notes *notes)
{
    const struct instruction *all = listing->instructions.items, *first = NULL;
    size_t calls = 0, refused = 0;
    for (size_t i = 0; i < path->indexes.count; i++) {
        const struct instruction *instruction = &all[path->indexes.items[i]];
        calls += instruction->loop == loop && instruction->flow == FLOW_CALL;
        if (is_wanted(instruction, loop) && !lines[i] && !refused++)
            first = instruction;
    }
    uint64_t address = all[listing->loops.items[loop].header].address;
    if (calls)
        notes_add(notes,
                  "The loop at 0x%" PRIx64 " in %s makes %zu call%s, which its model leaves out.",
                  address, listing->function, calls, plural(calls));
    if (first)
        notes_add(notes,
                  "The model of the loop at 0x%" PRIx64 " in %s leaves out %zu instruction%s that "
                  "llvm-mca does not take, such as `%s`.",
                  address, listing->function, refused, plural(refused), first->assembly);
}

static struct loop_model model_from(const struct mca_report *report, int loop,
                                    const struct loop_path *path, const char **lines)
{
    struct loop_model model = {
        .loop = loop,
        .cycles = report->cycles,
        .throughput_cycles = report->throughput_cycles,
        .unit_cycles = report->unit_cycles,
        .instructions = xcalloc(report->latencies.count, sizeof *model.instructions),
    };
    memcpy(model.unit, report->unit, sizeof model.unit);
    for (size_t i = 0; i < path->indexes.count; i++) {
        if (!lines[i])
            continue;
        model.instructions[model.count] = (struct instruction_model){
            .index = path->indexes.items[i],
            .latency_cycles = report->latencies.items[model.count],
            .unit_cycles = report->holds.items[model.count],
        };
        model.count++;
    }
    return model;
}

/* llvm-mca misses a chain through memory, and makes that of `imul (%rdi),%rax` wait for the load.
 */
static double iteration_cycles(const struct loop_model *model, const struct listing *listing)
{
    double bound = fmax(model->chain_cycles, fmax(model->throughput_cycles, model->unit_cycles));
    for (size_t i = 0; i < model->count; i++) {
        const struct instruction_model *member = &model->instructions[i];
        if (member->on_chain && listing->instructions.items[member->index].loads)
            return bound;
    }
    return fmax(bound, model->cycles);
}

static int model_path(const struct listing *listing, int loop, const struct loop_path *path,
                      const struct mca *mca, struct evidence *evidence, struct notes *notes,
                      struct error *error)
{
    size_t count = path->indexes.count;
    if (!count)
        return error_set(error, 0, "no path through it could be followed");
    if (count > PATH_MAX_INSTRUCTIONS)
        return error_set(error, 0, "an iteration has over %d instructions", PATH_MAX_INSTRUCTIONS);
    char **owned = xcalloc(count, sizeof *owned);
    const char **lines = xcalloc(count, sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        const struct instruction *instruction =
            &listing->instructions.items[path->indexes.items[i]];
        if (is_wanted(instruction, loop) && !instruction->undecoded)
            lines[i] = owned[i] = line_for(instruction);
    }
    struct mca_report report;
    int result = mca_run(mca, lines, count, &report, error);
    if (result == 0) {
        struct loop_model model = model_from(&report, loop, path, lines);
        loop_chain_find(&model, listing, path, mca);
        model.cycles = iteration_cycles(&model, listing);
        vector_push(&evidence->models, model);
        note_omissions(listing, loop, path, lines, notes);
    }
    mca_report_free(&report);
    for (size_t i = 0; i < count; i++)
        free(owned[i]);
    free(owned);
    free(lines);
    return result;
}

static void model_loop(const struct listing *listing, int loop, const struct mca *mca,
                       struct evidence *evidence, struct notes *notes)
{
    size_t header = listing->loops.items[loop].header;
    const struct instruction_counts *counts = evidence->simulated.by_index;
    struct loop_path path =
        loop_path_find(listing, loop, counts && counts[header].executions > 0 ? counts : NULL);
    struct error error;
    if (model_path(listing, loop, &path, mca, evidence, notes, &error) < 0)
        notes_add(notes, "The loop at 0x%" PRIx64 " in %s was not modelled: %s.",
                  listing->instructions.items[header].address, listing->function, error.message);
    vector_free(&path.indexes);
}

void loop_models_make(const struct listing *listing, struct evidence *evidence, const char *cpu,
                      struct notes *notes)
{
    struct mca mca = {0};
    struct error error;
    for (int loop = 0; loop < (int)listing->loops.count; loop++) {
        if (!is_hot(listing, loop))
            continue;
        if (!mca.program && mca_open(&mca, listing->architecture, cpu, notes, &error) < 0) {
            notes_add(notes,
                      "Busy units and dependency chains are judged by typical timings alone: %s.",
                      error.message);
            break;
        }
        model_loop(listing, loop, &mca, evidence, notes);
    }
    mca_close(&mca);
}

void loop_models_free(struct evidence *evidence)
{
    vector_each (model, &evidence->models)
        free(model->instructions);
    vector_free(&evidence->models);
}
