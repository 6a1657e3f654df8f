/* Single steps over a stack that the test lays out. */
#include <criterion/criterion.h>
#include <dwarf.h>

#include "stacks/unwind/step.h"

enum {
    BASE = 0x7000,
    RETURN = 0x401234
};

static const uint64_t words[] = {0x1111, 0x2222, RETURN, 0x4444};
static const struct stack_copy copy = {BASE, (const unsigned char *)words, sizeof words};

static struct registers at_top(void)
{
    struct registers registers = {0};
    register_set(&registers, REGISTER_SP, BASE);
    register_set(&registers, REGISTER_PC, 0x400000);
    return registers;
}

static struct unwind_rule frame_of(int32_t bytes, uint8_t base)
{
    return (struct unwind_rule){.count = 2,
                                .cfa = {.base = base, .offset = bytes},
                                .saved = {{REGISTER_FP, PLACE_SUM, BASE_CFA, true, -16},
                                          {REGISTER_PC, PLACE_SUM, BASE_CFA, true, -8}}};
}

Test(unwind, a_step_restores_what_the_function_saved)
{
    struct registers registers = at_top();
    struct unwind_rule rule = frame_of(24, REGISTER_SP);
    cr_assert_eq(unwind_step(NULL, &rule, &copy, &registers), UNWIND_WHOLE);
    cr_assert(registers.value[REGISTER_PC] == RETURN && registers.value[REGISTER_FP] == 0x2222);
    cr_assert_eq(registers.value[REGISTER_SP], BASE + 24);
}

Test(unwind, a_register_that_the_epilogue_has_popped_keeps_its_value)
{
    struct registers registers = at_top();
    register_set(&registers, REGISTER_FP, 0x9999);
    struct unwind_rule rule = frame_of(8, REGISTER_SP);
    cr_assert_eq(unwind_step(NULL, &rule, &copy, &registers), UNWIND_WHOLE);
    cr_assert(register_is_known(&registers, REGISTER_FP) && registers.value[REGISTER_FP] == 0x9999);
}

Test(unwind, a_failure_names_its_cause_and_changes_nothing)
{
    struct registers registers = at_top();
    struct unwind_rule too_large = frame_of(40, REGISTER_SP), by_fp = frame_of(16, REGISTER_FP);
    cr_assert_eq(unwind_step(NULL, &too_large, &copy, &registers), UNWIND_OUT_OF_COPY);
    cr_assert_eq(unwind_step(NULL, &by_fp, &copy, &registers), UNWIND_NEEDS_REGISTER);
    cr_assert(registers.value[REGISTER_SP] == BASE && registers.value[REGISTER_PC] == 0x400000);
}

/* A PLT entry pushes a word halfway through, and its rule says so with arithmetic on the PC. */
Test(unwind, the_expression_of_a_plt_follows_the_pc)
{
    const struct operation ops[] = {{DW_OP_bregx, REGISTER_SP, 16},
                                    {DW_OP_bregx, REGISTER_PC, 0},
                                    {DW_OP_lit15, 0, 0},
                                    {DW_OP_and, 0, 0},
                                    {DW_OP_lit11, 0, 0},
                                    {DW_OP_ge, 0, 0},
                                    {DW_OP_lit3, 0, 0},
                                    {DW_OP_shl, 0, 0},
                                    {DW_OP_plus, 0, 0}};
    struct rule_store store = {0};
    struct unwind_rule rule = frame_of(0, 0);
    rule.cfa.kind = PLACE_EXPRESSION;
    rule.cfa.offset = (int32_t)intern_add(&store.expressions, ops, sizeof ops);
    for (uint64_t offset = 0; offset < 16; offset++) {
        struct registers registers = at_top();
        registers.value[REGISTER_PC] += offset;
        cr_assert_eq(unwind_step(&store, &rule, &copy, &registers), UNWIND_WHOLE);
        cr_assert_eq(registers.value[REGISTER_PC], offset < 11 ? 0x2222 : RETURN);
    }
    rule_store_free(&store);
}
