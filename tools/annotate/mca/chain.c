#include "annotate/mca/chain.h"

#include <math.h>
#include <string.h>

#include "annotate/disasm/effects.h"
#include "annotate/disasm/memory_operand.h"
#include "base/idmap.h"
#include "base/io/file.h"

enum {
    ITERATIONS = 64,
    X86_STACK = 4,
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

void loop_chain_find(struct loop_model *model, const struct listing *listing,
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
