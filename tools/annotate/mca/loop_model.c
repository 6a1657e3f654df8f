#include "annotate/mca/loop_model.h"

#include <inttypes.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "annotate/disasm/effects.h"
#include "annotate/disasm/memory_operand.h"
#include "annotate/mca/mca.h"
#include "base/idmap.h"
#include "base/io/file.h"

/* The likeliest way through one iteration of a loop. */

struct loop_path {
    VECTOR(size_t) indexes; /* of instructions, in the order in which they run, from the header */
};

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
        place->next[0] = falls && i + 1 < listing->instructions.count ? i + 1 : NOWHERE;
        ptrdiff_t target = listing_jump_target(listing, instruction);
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

static size_t likeliest_case(const struct place *places, const struct jump_table *table,
                             size_t header)
{
    size_t best = NOWHERE;
    bool closes_loop = false;
    vector_each (target, &table->targets) {
        const struct place *place = &places[*target];
        if (place->inside && !place->visited &&
            (best == NOWHERE || place->weight > places[best].weight))
            best = *target;
        closes_loop |= *target == header;
    }
    /* In a threaded interpreter, one case is a whole iteration. */
    return closes_loop && (table->jump_count > 1 || best == NOWHERE) ? header : best;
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
    const struct jump_table *table = listing->instructions.items[index].table;
    return table ? likeliest_case(places, table, header) : NOWHERE;
}

/* By the executions in `counts`, or by samples if that is NULL. A loop inside it is passed through
 * once. Empty if no way leads back to the header. The caller frees the indexes. */
static struct loop_path loop_path_find(const struct listing *listing, int loop,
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

/* The longest chain of results that a loop carries from iteration to iteration.
 *
 * llvm-mca's own report shows one only when it stalls the dispatcher, and never follows a value
 * through memory, where unoptimised code keeps every variable. So the iterations are played here,
 * on a processor with no limit but latency.
 */

enum {
    ITERATIONS = 64,
};

/* A value, as one instruction made it in one iteration. */
struct result {
    const struct result *awaited; /* the input that held it up, or NULL */
    double ready_cycle;
    size_t position; /* among the model's instructions */
    int iteration;
    bool is_address; /* the moved base of arm64's `[x0], #8`, which does not wait for the load */
};

struct machine {
    const struct mca *mca;
    struct result *results;
    size_t result_count;
    const struct result *registers[REGISTERS];
    uint64_t versions[REGISTERS]; /* each counts a register's writes */
    struct idmap memory;          /* from a slot to the result that was stored there */
};

static uint64_t mixed(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * UINT64_C(0x100000001b3);
}

/* Two operands are one slot if they are spelt alike and their registers were not written between.
 * 0 if there is no operand, as with push. */
static uint64_t slot_of(const struct machine *machine, const struct instruction *instruction)
{
    struct memory_operand operand = memory_operand_of(instruction);
    if (!operand.spelling || operand.address)
        return operand.address;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < operand.length; i++)
        hash = mixed(hash, (unsigned char)operand.spelling[i]);
    for (unsigned i = 0; i < REGISTERS; i++) {
        if (instruction->addresses & register_bit(i))
            hash = mixed(hash, machine->versions[i]);
    }
    return hash;
}

static void await(struct result *result, const struct result *input, double latency_cycles)
{
    if (input && (!result->awaited || input->ready_cycle + latency_cycles > result->ready_cycle)) {
        result->awaited = input;
        result->ready_cycle = input->ready_cycle + latency_cycles;
    }
}

static void set_registers(struct machine *machine, register_bits written,
                          const struct result *result)
{
    for (unsigned i = 0; i < REGISTERS; i++) {
        if (written & register_bit(i)) {
            machine->registers[i] = result;
            machine->versions[i]++;
        }
    }
}

static struct result *new_result(struct machine *machine, size_t position, int iteration)
{
    struct result *result = &machine->results[machine->result_count++];
    *result = (struct result){.position = position, .iteration = iteration};
    return result;
}

/* From an operand in a register, which is not needed until the load is done. */
static double operand_latency(const struct mca *mca, const struct instruction *instruction,
                              double latency_cycles)
{
    if (!instruction->loads) /* a store's way to a later load is in that load's latency */
        return instruction->stores ? 0 : latency_cycles;
    bool is_vector = strstr(instruction->assembly, "mm");
    return fmax(1, latency_cycles - (is_vector ? mca->vector_load_cycles : mca->load_cycles));
}

static void play(struct machine *machine, const struct instruction *instruction,
                 double latency_cycles, size_t position, int iteration)
{
    const char *text = instruction->assembly;
    register_bits written = instruction->writes, moved = 0;
    if (has_prefix(text, "push") || (has_prefix(text, "pop") && !has_prefix(text, "popcnt")))
        written &= ~register_bit(X86_STACK); /* the decoder keeps count of those */
    if (strstr(text, "]!") || strstr(text, "],"))
        moved = written & instruction->addresses;

    struct result *result = new_result(machine, position, iteration);
    struct result *base = new_result(machine, position, iteration);
    base->is_address = true;
    double from_operand = operand_latency(machine->mca, instruction, latency_cycles);
    for (unsigned i = 0; i < REGISTERS; i++) {
        if (instruction->addresses & register_bit(i))
            await(result, machine->registers[i], latency_cycles);
        else if (instruction->reads & register_bit(i))
            await(result, machine->registers[i], from_operand);
        if (moved & register_bit(i))
            await(base, machine->registers[i], 1);
    }
    uint64_t slot = instruction->loads || instruction->stores ? slot_of(machine, instruction) : 0;
    if (slot && instruction->loads)
        await(result, idmap_get(&machine->memory, slot), latency_cycles);
    if (slot && instruction->stores)
        idmap_put(&machine->memory, slot, result);
    set_registers(machine, written & ~moved, result);
    set_registers(machine, moved, base);
}

static void pass_over(struct machine *machine, const struct instruction *instruction)
{
    bool is_x86 = machine->mca->architecture == ARCHITECTURE_X86_64;
    register_bits returned = register_bit(0) | register_bit(REGISTER_FLAGS) |
                             register_bit(is_x86 ? X86_FIRST_VECTOR : ARM64_FIRST_VECTOR);
    set_registers(machine, instruction->flow == FLOW_CALL ? returned : instruction->writes, NULL);
    if (instruction->stores && instruction->flow != FLOW_CALL)
        idmap_remove(&machine->memory, slot_of(machine, instruction));
}

/* The last time that the same instruction made it, if it has been waiting for that since. */
static const struct result *own_ancestor(const struct result *result)
{
    const struct result *earlier = result->awaited;
    while (earlier &&
           (earlier->position != result->position || earlier->is_address != result->is_address))
        earlier = earlier->awaited;
    return earlier;
}

static double carried_cycles(const struct result *result)
{
    const struct result *earlier = own_ancestor(result);
    return earlier ? (result->ready_cycle - earlier->ready_cycle) /
                         (result->iteration - earlier->iteration)
                   : 0;
}

/* Chains of equal length are all marked: shortening one alone would not help. */
static void mark_longest(struct loop_model *model, const struct result *last_iteration,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        model->chain_cycles = fmax(model->chain_cycles, carried_cycles(&last_iteration[i]));
    for (size_t i = 0; model->chain_cycles > 0 && i < count; i++) {
        if (carried_cycles(&last_iteration[i]) >= model->chain_cycles)
            model->instructions[last_iteration[i].position].on_chain = true;
    }
}

/* Sets chain_cycles and on_chain. The model's instructions are some of the path's, in its order;
 * a chain is not followed through the others. */
static void loop_chain_find(struct loop_model *model, const struct listing *listing,
                            const struct loop_path *path, const struct mca *mca)
{
    size_t each_iteration = 2 * model->count;
    struct machine machine = {
        .mca = mca, .results = xcalloc(ITERATIONS * each_iteration, sizeof *machine.results)};
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        size_t position = 0;
        vector_each (index, &path->indexes) {
            const struct instruction *instruction = &listing->instructions.items[*index];
            if (position < model->count && model->instructions[position].index == *index) {
                play(&machine, instruction, model->instructions[position].latency_cycles, position,
                     iteration);
                position++;
            } else {
                pass_over(&machine, instruction);
            }
        }
    }
    mark_longest(model, machine.results + (ITERATIONS - 1) * each_iteration, each_iteration);
    idmap_free(&machine.memory, NULL);
    free(machine.results);
}

/* Gives each hot loop to llvm-mca. */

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
