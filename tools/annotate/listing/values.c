#include "annotate/listing/values.h"

#include <sys/param.h>

#include "annotate/disasm/effects.h"

enum {
    LOWEST_ADDRESS = 256, /* the file's headers come first */
    DEPTH_MAX = 32,       /* of operands within operands */
    CHECK_STEPS_MAX = 400 /* instructions that are looked at for the check of one index */
};

typedef VECTOR(size_t) indexes;

/* What is known of an instruction. */
struct node {
    indexes previous; /* those that can run just before it */
    size_t walk;      /* the latest that came here */
    uint32_t sought;  /* the registers which that walk has looked for here */
    bool has_result;
    struct value result;
};

struct tracer {
    const struct listing *listing;
    struct node *nodes;
    size_t walks;
    unsigned depth;
    /* The registers that a function returns its result in, and those that it must preserve. */
    uint32_t returned, preserved;
    bool has_unreached_code;
};

bool value_equals(const struct value *a, const struct value *b)
{
    return a->kind == b->kind && a->constant == b->constant && a->shift == b->shift &&
           a->table == b->table && a->width == b->width && a->is_signed == b->is_signed &&
           a->count == b->count && a->is_sum == b->is_sum;
}

void values_add(struct values *values, struct value value)
{
    vector_each (other, &values->list)
        if (value_equals(other, &value))
            return;
    vector_push(&values->list, value);
}

/* The paths. */

static void link_nodes(struct tracer *tracer)
{
    const struct listing *listing = tracer->listing;
    const struct instruction *all = listing->instructions.items;
    for (size_t i = 0; i < listing->instructions.count; i++) {
        ptrdiff_t target = listing_jump_target(listing, &all[i]);
        if (target >= 0)
            vector_push(&tracer->nodes[target].previous, i);
        if (all[i].table)
            vector_each (one, &all[i].table->targets)
                vector_push(&tracer->nodes[*one].previous, i);
    }
    for (size_t i = 0; i < listing->instructions.count; i++) {
        bool is_reached = tracer->nodes[i].previous.count || all[i].address == listing->entry;
        if (!is_reached && (instruction_is_padding(&all[i]) || all[i].flow == FLOW_RETURN))
            continue;
        tracer->has_unreached_code |= !is_reached;
        if (listing_falls_through(listing, i))
            vector_push(&tracer->nodes[i + 1].previous, i);
    }
}

struct tracer *tracer_new(const struct listing *listing)
{
    struct tracer *tracer = xmalloc(sizeof *tracer);
    /* rax; rbx, rsp, rbp and r12 to r15. x0; x19 to x29. */
    *tracer = (struct tracer){
        listing, xcalloc(listing->instructions.count, sizeof(struct node)), .returned = 1,
        .preserved = listing->architecture == ARCHITECTURE_X86_64 ? 0xf038 : 0x3ff80000};
    link_nodes(tracer);
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->listing->instructions.count; i++)
        vector_free(&tracer->nodes[i].previous);
    free(tracer->nodes);
    free(tracer);
}

bool tracer_has_unreached_code(const struct tracer *tracer)
{
    return tracer->has_unreached_code;
}

static bool is_copy(const struct formula *formula)
{
    return formula->kind == FORMULA_SUM && formula->base && !formula->index && !formula->constant;
}

/* Lists the instructions whose result can be in `reg` just before the one at `index`, and sees
 * through copies. False if it can also come from outside, as an argument or from a call. */
static bool find_definitions(struct tracer *tracer, size_t index, uint32_t reg, indexes *found)
{
    const struct instruction *all = tracer->listing->instructions.items;
    struct step {
        size_t index;
        uint32_t reg;
    };
    VECTOR(struct step) work = {0};
    bool is_known = true;
    tracer->walks++;
    vector_push(&work, (struct step){index, reg});
    while (work.count) {
        struct step step = work.items[--work.count];
        is_known &= all[step.index].address != tracer->listing->entry;
        vector_each (at, &tracer->nodes[step.index].previous) {
            const struct instruction *one = &all[*at];
            struct node *node = &tracer->nodes[*at];
            node->sought = node->walk == tracer->walks ? node->sought : 0;
            node->walk = tracer->walks;
            if (node->sought & step.reg)
                continue;
            node->sought |= step.reg;
            /* No code relies on a register that a call may change, so that call never returns. */
            if (one->flow == FLOW_CALL && !(step.reg & tracer->preserved))
                is_known &= step.reg != tracer->returned;
            else if (!(one->writes & step.reg))
                vector_push(&work, (struct step){*at, step.reg});
            else if (is_copy(&one->formula))
                vector_push(&work, (struct step){*at, one->formula.base});
            else
                vector_push(found, *at);
        }
    }
    vector_free(&work);
    return is_known;
}

/* The check of an index. Only arm64's instructions are read for it. */

/* How many values `reg` can have when the branch at `index` goes on to `next`, or 0. */
static uint64_t count_by_branch(const struct tracer *tracer, size_t index, size_t next,
                                uint32_t reg)
{
    const struct instruction *branch = &tracer->listing->instructions.items[index], *at = branch;
    bool is_taken = next != index + 1;
    bool is_at_most = mnemonic_in(branch->assembly, is_taken ? "b.ls*" : "b.hi*");
    if (!is_at_most && !mnemonic_in(branch->assembly, is_taken ? "b.lo*" : "b.hs*"))
        return 0;
    while (!(at->writes & (reg | register_bit(REGISTER_FLAGS))) &&
           tracer->nodes[index].previous.count == 1 &&
           tracer->nodes[index].previous.items[0] < index)
        at = &tracer->listing->instructions.items[index = tracer->nodes[index].previous.items[0]];
    bool compares = at->formula.kind == FORMULA_COMPARE && at->formula.base == reg;
    return compares ? at->formula.constant + is_at_most : 0;
}

/* How many values `reg` can have just before the instruction at `index`, or 0 unless every path
 * there has a check. A mask of a whole byte or more is a cast, and says nothing of the table. */
/* NOLINTNEXTLINE(misc-no-recursion): `steps` limits it */
static uint64_t count_at(const struct tracer *tracer, size_t index, uint32_t reg, int *steps)
{
    uint64_t most = 0;
    vector_each (at, &tracer->nodes[index].previous) {
        const struct instruction *one = &tracer->listing->instructions.items[*at];
        const struct formula *formula = &one->formula;
        bool writes = one->writes & reg, is_mask = writes && formula->kind == FORMULA_MASK;
        uint64_t count = is_mask && formula->constant < UINT8_MAX
                             ? formula->constant + 1
                             : count_by_branch(tracer, *at, index, reg);
        if (!count && (!writes || is_mask || is_copy(formula)) && ++*steps < CHECK_STEPS_MAX)
            count = count_at(tracer, *at, writes ? formula->base : reg, steps);
        if (!count)
            return 0;
        most = MAX(most, count);
    }
    return most;
}

/* The values. NOLINTBEGIN(misc-no-recursion): DEPTH_MAX limits it */

static struct value result_of(struct tracer *tracer, size_t index);

/* It is unknown unless all paths agree.
 *
 * A table of offsets, though, is made by the compiler, and the addresses that go with it are always
 * constants. For those `is_fixed` is set, and a path that brings anything else does not count: it
 * reloads the constant from the stack, or comes out of a call that in truth never returns. */
static struct value value_in(struct tracer *tracer, size_t index, uint32_t reg, bool is_fixed)
{
    if (!reg)
        return (struct value){.kind = VALUE_CONSTANT};
    struct value value = {0};
    indexes found = {0};
    bool is_known =
        tracer->depth < DEPTH_MAX && (find_definitions(tracer, index, reg, &found) || is_fixed);
    for (size_t i = 0; is_known && i < found.count; i++) {
        struct value one = result_of(tracer, found.items[i]);
        if (is_fixed && (one.kind != VALUE_CONSTANT || one.constant < LOWEST_ADDRESS))
            continue;
        is_known = one.kind != VALUE_UNKNOWN &&
                   (value.kind == VALUE_UNKNOWN || value_equals(&value, &one));
        value = one;
    }
    vector_free(&found);
    return is_known ? value : (struct value){0};
}

/* The value in `reg`, which is the address of a table or a label if `with_offsets`. */
static struct value operand_in(struct tracer *tracer, size_t index, uint32_t reg, bool with_offsets)
{
    struct value value = value_in(tracer, index, reg, false);
    return value.kind == VALUE_UNKNOWN && with_offsets ? value_in(tracer, index, reg, true) : value;
}

static bool is_offset(struct value value)
{
    return value.kind == VALUE_ENTRY && value.width < sizeof(uint64_t);
}

static struct value add(struct value a, struct value b)
{
    struct value sum = a.kind == VALUE_CONSTANT ? b : a;
    if (sum.kind == VALUE_UNKNOWN || (a.kind != VALUE_CONSTANT && b.kind != VALUE_CONSTANT))
        return (struct value){0};
    sum.constant = a.constant + b.constant;
    return sum;
}

static struct value sum_of(struct tracer *tracer, size_t index, const struct formula *sum)
{
    struct value part =
        operand_in(tracer, index, sum->index, is_offset(value_in(tracer, index, sum->base, false)));
    bool is_entry = part.kind == VALUE_ENTRY && !part.constant && !part.shift;
    if (is_entry && (!sum->width || sum->width >= part.width)) {
        part.is_signed = sum->width == part.width ? sum->is_signed : part.is_signed;
        part.shift = sum->shift;
    } else if (sum->shift || sum->width) {
        part = (struct value){sum->shift ? VALUE_SCALED : VALUE_UNKNOWN, .shift = sum->shift};
    }
    struct value value = add(add(operand_in(tracer, index, sum->base, is_offset(part)), part),
                             (struct value){VALUE_CONSTANT, .constant = sum->constant});
    value.is_sum = sum->base && sum->index;
    return value;
}

static struct value load_of(struct tracer *tracer, size_t index, const struct formula *load)
{
    /* In a table of bytes, the index needs no shift. */
    struct value place = load->shift || (load->index && load->width == 1)
                             ? (struct value){VALUE_SCALED, .shift = load->shift}
                             : value_in(tracer, index, load->index, false);
    place = add(operand_in(tracer, index, load->base, load->width < sizeof(uint64_t)), place);
    if (place.kind != VALUE_SCALED || UINT64_C(1) << place.shift != load->width)
        return (struct value){0};
    int steps = 0;
    return (struct value){VALUE_ENTRY, .table = place.constant + load->constant,
                          .width = load->width, .is_signed = load->is_signed,
                          .count = load->index ? count_at(tracer, index, load->index, &steps) : 0};
}

/* A result that depends on itself, as a counter does, finds itself still unknown. */
static struct value result_of(struct tracer *tracer, size_t index)
{
    const struct formula *formula = &tracer->listing->instructions.items[index].formula;
    struct node *node = &tracer->nodes[index];
    if (node->has_result)
        return node->result;
    node->has_result = true;
    tracer->depth++;
    if (formula->kind == FORMULA_SUM)
        node->result = sum_of(tracer, index, formula);
    else if (formula->kind == FORMULA_LOAD)
        node->result = load_of(tracer, index, formula);
    tracer->depth--;
    return node->result;
}

/* NOLINTEND(misc-no-recursion) */

/* Compilers merge jumps, so here the paths need not agree. */
void tracer_find_targets(struct tracer *tracer, size_t index, struct values *values)
{
    const struct formula *jump = &tracer->listing->instructions.items[index].formula;
    indexes found = {0};
    if (!is_copy(jump))
        vector_push(&found, index);
    else if (!find_definitions(tracer, index, jump->base, &found))
        values_add(values, (struct value){0});
    vector_each (at, &found)
        values_add(values, result_of(tracer, *at));
    vector_free(&found);
}
