/* USDT arguments: from the assembler's text, through a record, to a field. */
#include <criterion/criterion.h>

#include "core/uprobes/lookup.h"

#if defined(__x86_64__)
static void expect_field(const char *operand, const char *json)
{
    struct probe_site site = {.operand_count = 1, .operands = {probe_operand_parse(operand)}};
    struct probe probe = {.kind = PROBE_USDT, .sites = {&site, 1, 1}};
    struct event event = {.probe = &probe};
    struct registers registers = {0};
    register_set(&registers, 0, 0x1fffffffe); /* ax */
    register_set(&registers, 12, UINT64_MAX);
    register_set(&registers, REGISTER_SP, 0x1000);
    register_set(&registers, REGISTER_FP, 0x1010);
    const int32_t stack[] = {10, 11, -12, 13};
    struct record record = {.kind = RECORD_SAMPLE, .sample.event = &event};
    record.sample.stack = (struct raw_stack){
        .registers = &registers, .memory = (const void *)stack, .memory_size = sizeof stack};

    struct text text = {0};
    probe_fields_json(&record, &text);
    char *expected = xasprintf("{\"arg0\":%s}", json);
    cr_expect_str_eq(text.bytes, expected, "%s gave %s", operand, text.bytes);
    free(expected);
    text_free(&text);
}

Test(probe, registers_and_constants_have_a_size_and_a_sign)
{
    expect_field("-4@%eax", "-2");
    expect_field("4@%eax", "4294967294");
    expect_field("1@%ah", "255");
    expect_field("8@%r12", "\"0xffffffffffffffff\"");
    expect_field("-2@%r12w", "-1");
    expect_field("-4@$-7", "-7");
}

Test(probe, memory_is_read_only_from_the_copied_stack)
{
    expect_field("-4@-8(%rbp)", "-12");
    expect_field("4@(%rsp)", "10");
    expect_field("8@12(%rsp)", "null");
    expect_field("4@-4(%rsp)", "null");
    expect_field("4@(%rax)", "null");
}

Test(probe, what_is_not_understood_is_null)
{
    const char *const operands[] = {"8@total(%rip)", "4@(%rsp,%rax,4)", "8f@%xmm0", "8@%xmm0",
                                    "8@4096",        "16@%rax",         "8@",       ""};
    for (size_t i = 0; i < ARRAY_LENGTH(operands); i++)
        expect_field(operands[i], "null");
}
#endif
