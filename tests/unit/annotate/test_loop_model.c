/* Loops whose limits are known, as machine code, through the real llvm-mca. */
#include <criterion/criterion.h>
#include <string.h>

#include "annotate/disasm/disassemble.h"
#include "annotate/listing/loops.h"
#include "annotate/mca/loop_model.h"
#include "annotate/mca/mca.h"
#include "base/process/child.h"

static struct listing listing = {.function = "f"};
static struct evidence evidence;
static struct notes notes;

static void decode(enum architecture architecture, const char *hex)
{
    struct error error;
    char *program = child_find_program("llvm-mca");
    if (!program)
        cr_skip_test("llvm-mca is not installed");
    free(program);
    struct disassembler *disassembler = disassembler_new(architecture, &error);
    if (!disassembler)
        cr_skip_test("built without Capstone");
    uint8_t bytes[64];
    size_t size = strlen(hex) / 2;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    listing.architecture = architecture;
    for (size_t at = 0; at < size;) {
        struct instruction instruction;
        uint64_t data;
        disassemble(disassembler, bytes + at, size - at, 0x40000000 + at, &instruction, &data);
        instruction.text = instruction.assembly;
        instruction.amount.samples = 10;
        listing.amount.samples += 10;
        vector_push(&listing.instructions, instruction);
        at += instruction.size;
    }
    disassembler_free(disassembler);
    loops_find(&listing);
}

static bool noted(const char *words)
{
    vector_each (line, &notes.lines) {
        if (strstr(*line, words))
            return true;
    }
    return false;
}

/* `marks` has a character for each instruction: * on the chain, . off it, - not modelled. */
static const struct loop_model *model_on(const char *cpu, const char *marks)
{
    loop_models_free(&evidence);
    loop_models_make(&listing, &evidence, cpu, &notes);
    cr_assert_eq(evidence.models.count, 1, "%s", notes.lines.items[notes.lines.count - 1]);
    const struct loop_model *model = evidence.models.items;
    char found[32] = "";
    memset(found, '-', listing.instructions.count);
    for (size_t i = 0; i < model->count; i++)
        found[model->instructions[i].index] = model->instructions[i].on_chain ? '*' : '.';
    cr_assert_str_eq(found, marks, "%s, not %s", found, marks);
    return model;
}

Test(loop_model, a_chain_does_not_wait_for_a_load_beside_it)
{
    /* imul (%rdi),%rax; add %rsi,%rax; dec %rcx; jne */
    decode(ARCHITECTURE_X86_64, "480faf074801f048ffc975f4");
    const struct loop_model *model = model_on("skylake", "**..");
    cr_assert_eq(model->chain_cycles, 3 + 1);
    cr_assert_float_eq(model->cycles, 4, 0.2);
    cr_assert_lt(model->throughput_cycles, 2);
}

Test(loop_model, a_chain_through_a_stack_slot)
{
    /* mov -8(%rbp),%rax; imul %rax,%rax; mov %rax,-8(%rbp); subq $1,-16(%rbp); jne */
    decode(ARCHITECTURE_X86_64, "488b45f8480fafc0488945f848836df00175ed");
    cr_assert_eq(model_on("skylake", "***..")->chain_cycles, 5 + 3);
}

Test(loop_model, an_array_is_no_slot_and_the_divider_is_named)
{
    /* movsd (%rdi),%xmm0; divsd %xmm1,%xmm0; movsd %xmm0,(%rdi); add $8,%rdi; jne */
    decode(ARCHITECTURE_X86_64, "f20f1007f20f5ec1f20f11074883c70875ee");
    const struct loop_model *model = model_on("skylake", "...*.");
    cr_assert(strstr(model->unit, "Divider"), "%s", model->unit);
    cr_assert_eq(model->instructions[1].unit_cycles, model->unit_cycles);
    cr_assert_geq(model->unit_cycles, 3);
}

Test(loop_model, the_path_follows_samples_unless_there_are_counts)
{
    /* test %esi,%esi; je over; imul %rax,%rax; over: dec %rcx; jne */
    decode(ARCHITECTURE_X86_64, "85f67404480fafc048ffc975f3");
    model_on("skylake", "..*..");
    static struct instruction_counts counts[5];
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++)
        counts[i].executions = i == 2 ? 5 : 100;
    evidence.simulated.by_index = counts;
    model_on("skylake", "..-*.");
}

Test(loop_model, calls_and_refusals_are_said)
{
    /* imul %rax,%rax; call *%rbx; vaddps %zmm1,%zmm2,%zmm2; dec %r12; jne */
    decode(ARCHITECTURE_X86_64, "480fafc0ffd362f16c4858d149ffcc75ef");
    model_on("znver1", ".--*.");
    cr_assert(noted("makes 1 call") && noted("vaddps"));
}

Test(loop_model, arm64_on_any_machine)
{
    /* ldr d1,[x0],#8; fadd d0,d0,d1; subs x1,x1,#1; b.ne */
    decode(ARCHITECTURE_ARM64, "018440fc0028611e210400f1a1ffff54");
    const struct loop_model *model = model_on("cortex-a72", ".*..");
    cr_assert_eq(model->chain_cycles, model->instructions[1].latency_cycles);
    model_on(NULL, ".*..");
}

Test(loop_model, an_unknown_processor_is_never_generic)
{
    decode(ARCHITECTURE_X86_64, "ebfe");
    loop_models_make(&listing, &evidence, "znver99", &notes);
    cr_assert(!evidence.models.count && noted("does not know the processor 'znver99'"));
    cr_assert(strstr(*mca_relatives(ARCHITECTURE_X86_64, "vendor_id\t: AuthenticAMD"), "znver"));
    cr_assert_str_eq(*mca_relatives(ARCHITECTURE_X86_64, "flags\t: avx2"), "alderlake");
}
