/* Runs a few iterations on a processor of unlimited width, noting when each value is ready and
 * which input it waited for. What the last iterations add is the chain. */
#include "annotate/reasons/dataflow.h"

#include <fnmatch.h>
#include <stdio.h>

#include "annotate/disasm/effects.h"
#include "annotate/disasm/memory_operand.h"
#include "base/intern.h"

enum {
    ITERATIONS = 8,
    LOAD_CYCLES = 4, /* from the first-level cache, or from a store just before */
};

/* The first pattern that matches a mnemonic counts; x86's leading v is dropped. */
static const struct family {
    const char *pattern;
    double latency_cycles, divider_cycles;
    bool linear; /* applied to a counter, it gives an even stride, or wraps it */
} families[] = {
    {"*sqrt[sp]d", 20, 8, false},
    {"sqrt*", 14, 5, false},
    {"fsqrt*", 18, 8, false},
    {"div[sp][sd]", 13, 4, false},
    {"@(div|[isuf]div)*", 14, 8, false},
    {"@(add|sub|mul|min|max)[sp][sd]", 3, 0, false},
    {"f@(add|sub|mul)*", 3, 0, false},
    {"f?(n)m@(add|sub|la|ls)*", 4, 0, false},
    {"@(cvt|fcvt|[su]cvtf|round|aes|pclmul|pmul)*", 4, 0, false},
    {"@(imul|mul|madd|msub|[su]mul|[su]madd)*", 3, 0, true},
    {"crc32*", 3, 0, false},
    {"@(mov|ld|st|push|pop|nop)*", 0, 0, true},
    {"@(add|sub|inc|dec|and|lea|shl|sal|lsl|cltq|cdqe|[su]xt|cmp|test)*", 1, 0, true},
    {"*", 1, 0, false},
};

struct value {
    double ready;
    size_t event; /* that made it: 1 + iteration * steps + step; 0 if it was there before */
    bool scattered;
};

struct operation {
    const struct family *family;
    size_t variable; /* the fixed place in memory that it uses, from 1; or 0 */
};

struct event {
    struct value waited_for;
    double ready;
};

static const struct family *family_of(const struct instruction *instruction)
{
    char mnemonic[24] = "";
    (void)sscanf(instruction->text + (instruction->text[0] == 'v'), "%23s", mnemonic);
    const struct family *family = families;
    while (family < families + ARRAY_LENGTH(families) - 1 &&
           fnmatch(family->pattern, mnemonic, FNM_EXTMATCH) != 0)
        family++;
    return family;
}

double dataflow_divider_cycles(const struct instruction *instruction)
{
    return family_of(instruction)->divider_cycles;
}

/* Two operands that are spelled alike are one variable, if their registers do not change. */
static size_t variable_of(const struct instruction *instruction, struct intern *variables)
{
    struct memory_operand operand = memory_operand_of(instruction);
    if (operand.address)
        return 1 + intern_add(variables, &operand.address, sizeof operand.address);
    return operand.spelling ? 1 + intern_add(variables, operand.spelling, operand.length) : 0;
}

static struct operation *decode(const struct listing *listing, const struct dataflow_step *steps,
                                size_t count)
{
    register_bits changing = 0;
    for (size_t i = 0; i < count; i++) {
        const struct instruction *instruction = &listing->instructions.items[steps[i].index];
        if (instruction->flow == FLOW_NEXT && instruction->loop != NO_LOOP)
            changing |= instruction->writes;
    }
    struct operation *operations = xcalloc(count, sizeof(*operations));
    struct intern variables = {0};
    for (size_t i = 0; i < count; i++) {
        const struct instruction *instruction = &listing->instructions.items[steps[i].index];
        operations[i].family = family_of(instruction);
        if ((instruction->loads || instruction->stores) && !(instruction->addresses & changing))
            operations[i].variable = variable_of(instruction, &variables);
    }
    intern_free(&variables);
    return operations;
}

static struct value later(struct value a, struct value b)
{
    struct value last = b.ready > a.ready || !a.event ? b : a;
    last.scattered = a.scattered || b.scattered;
    return last;
}

static struct value latest_of(const struct value *values, register_bits registers)
{
    struct value last = {0};
    for (size_t bit = 0; registers; bit++, registers >>= 1)
        if (registers & 1)
            last = later(last, values[bit]);
    return last;
}

/* `values` holds the registers, then the variables. */
static struct event execute(const struct instruction *instruction, struct operation operation,
                            struct value *values, size_t event, struct dataflow_step *step)
{
    struct value *variable = operation.variable ? &values[REGISTERS + operation.variable] : NULL;
    struct value input = latest_of(values, instruction->reads);
    struct value place = latest_of(values, instruction->addresses);
    step->scattered = place.scattered;
    if (instruction->loads) {
        struct value loaded = variable ? *variable : place;
        loaded.ready += LOAD_CYCLES;
        loaded.scattered |= !variable;
        input = later(input, loaded);
    }
    struct value result = {input.ready + operation.family->latency_cycles, event,
                           input.scattered || !operation.family->linear};
    if (instruction->flow == FLOW_CALL)
        result = (struct value){.scattered = true};
    register_bits writes = instruction->writes;
    for (size_t bit = 0; writes; bit++, writes >>= 1)
        if (writes & 1)
            values[bit] = result;
    if (instruction->stores && variable)
        *variable = result;
    return (struct event){input, result.ready};
}

static size_t last_ready(const struct event *events, size_t first, size_t count)
{
    size_t last = first;
    for (size_t i = first; i < first + count; i++)
        if (events[i].ready > events[last].ready)
            last = i;
    return last;
}

double dataflow_follow(const struct listing *listing, struct dataflow_step *steps, size_t count,
                       bool repeats)
{
    double chain_cycles = 0;
    if (count == 0)
        return chain_cycles;
    size_t iterations = repeats ? ITERATIONS : 1;
    struct operation *operations = decode(listing, steps, count);
    struct value *values = xcalloc(REGISTERS + count + 2, sizeof(*values));
    struct event *events = xcalloc(1 + iterations * count, sizeof(*events));
    for (size_t i = 0; i < iterations * count; i++) {
        struct dataflow_step *step = &steps[i % count];
        events[1 + i] = execute(&listing->instructions.items[step->index], operations[i % count],
                                values, 1 + i, step);
    }

    /* The last iteration ends in results that nothing waits for, so the chain is read before it. */
    size_t end = last_ready(events, 1 + (iterations - 1) * count, count);
    size_t from = repeats ? count * (ITERATIONS / 2) : 0,
           to = repeats ? count * (ITERATIONS - 2) : count;
    for (size_t at = end; at > from; at = events[at].waited_for.event) {
        if (at > to)
            continue;
        size_t step = (at - 1) % count;
        steps[step].latency_cycles = events[at].ready - events[events[at].waited_for.event].ready;
        chain_cycles += steps[step].latency_cycles / (repeats ? 2 : 1);
    }
    free(events);
    free(values);
    free(operations);
    return chain_cycles;
}
