/* Loops of a few made-up instructions, whose counts and real time are given. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "annotate/reasons/reasons.h"

enum {
    ITERATIONS = 1000000,
    MOST = 8,
    UNEXPLAINED = -1,
    FLAT_OUT = -2,
    A = 1, /* registers */
    B = 2,
    I = 4,
    FLAGS = 8,
    FRAME = 16,
};

struct row {
    char *text;
    unsigned reads, writes, addresses;
    uint64_t samples;
    double misses, mispredictions; /* in an iteration */
    size_t jumps_to;               /* an index, plus one */
    bool stores;
};

static struct instruction code[MOST];
static struct instruction_counts counts[MOST];
static struct loop loop;
static struct listing listing;
static struct evidence evidence;
static struct reasons_options options;
static struct verdict verdict;

/* The rows are one loop. A cycle is a nanosecond. */
static void lay_out(const struct row *rows, double iteration_cycles)
{
    size_t count = 0;
    listing = (struct listing){.loops = {&loop, 1, 1}};
    for (; rows[count].text; count++)
        listing.amount.samples += rows[count].samples;
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &rows[i];
        double share = (double)row->samples / (double)listing.amount.samples;
        code[i] = (struct instruction){
            .address = i + 1,
            .text = row->text,
            .assembly = row->text,
            .flow = row->jumps_to ? FLOW_CONDITIONAL : FLOW_NEXT,
            .target = row->jumps_to,
            .loads = row->addresses && !row->stores,
            .stores = row->stores,
            .begins_block = i == 0 || rows[i - 1].jumps_to,
            .reads = row->reads | row->addresses,
            .writes = row->writes,
            .addresses = row->addresses,
            .amount = {.samples = row->samples,
                       .weight = (uint64_t)(share * iteration_cycles * ITERATIONS)},
        };
        listing.amount.weight += code[i].amount.weight;
        counts[i] = (struct instruction_counts){ITERATIONS,
                                                NAN,
                                                row->misses * ITERATIONS,
                                                row->misses * ITERATIONS,
                                                0,
                                                row->mispredictions * ITERATIONS};
    }
    loop = (struct loop){.last = count - 1, .parent = NO_LOOP, .depth = 1};
    listing.instructions.items = code;
    listing.instructions.count = count;
    evidence = (struct evidence){.simulated = {SOURCE_SIMULATED, .by_index = counts}};
    options = (struct reasons_options){.weight_is_time = true, .same_work = true, .cycle_ns = 1};
}

/* The top reason, or why there is none. */
static int judge(void)
{
    struct verdicts verdicts = {0};
    struct notes notes = {0};
    reasons_find(&listing, &evidence, &options, &verdicts, &notes);
    cr_assert_eq(verdicts.all.count, 1);
    verdict = verdicts.all.items[0];
    verdicts_free(&verdicts);
    notes_free(&notes);
    cr_assert_eq(verdict.reason_count > 0, verdict.kind == VERDICT_EXPLAINED);
    if (verdict.kind == VERDICT_EXPLAINED)
        return (int)verdict.reasons[0].kind;
    return verdict.kind == VERDICT_FLAT_OUT ? FLAT_OUT : UNEXPLAINED;
}

static int judge_at(const struct row *rows, double iteration_cycles)
{
    lay_out(rows, iteration_cycles);
    return judge();
}

/* clang-format off */
#define COUNT_AND_LOOP \
    {"sub $1,%rcx", I, .writes = I | FLAGS, .samples = 5}, {"jne 1", FLAGS, .jumps_to = 1}, {0}

static const struct row CHASE[] = {
    {"mov (%rax),%rax", .writes = A, .addresses = A, .misses = 1},
    {"add %rax,%rbx", A | B, .writes = B, .samples = 500}, COUNT_AND_LOOP};
static const struct row STREAM[] = {
    {"mov (%rcx),%rax", .writes = A, .addresses = I, .misses = 0.125},
    {"add %rax,%rbx", A | B, .writes = B, .samples = 500}, COUNT_AND_LOOP};
static const struct row FILTER[] = {
    {"test $1,(%rcx)", .writes = FLAGS, .addresses = I},
    {"je 4", FLAGS, .mispredictions = 0.5, .jumps_to = 4},
    {"add $1,%rbx", B, .writes = B, .samples = 300},
    {"add $1,%rax", A, .writes = A, .samples = 300}, COUNT_AND_LOOP};
static const struct row DIVIDE_APART[] = {
    {"mov %rcx,%rax", I, .writes = A}, {"div %rsi", A, .writes = A},
    {"add %rax,%rbx", A | B, .writes = B, .samples = 500}, COUNT_AND_LOOP};
static const struct row DIVIDE_IN_TURN[] = {
    {"mov %rbx,%rax", B, .writes = A}, {"div %rsi", A, .writes = A},
    {"add %rax,%rbx", A | B, .writes = B, .samples = 500}, COUNT_AND_LOOP};
static const struct row THROUGH_MEMORY[] = {
    {"mov -0x8(%rbp),%rax", .writes = A, .addresses = FRAME}, {"imul %rax,%rax", A, .writes = A},
    {"mov %rax,-0x8(%rbp)", A, .addresses = FRAME, .samples = 500, .stores = true}, COUNT_AND_LOOP};
/* clang-format on */

Test(reasons, a_miss_is_told_on_the_hot_instruction_and_on_the_load)
{
    cr_assert_eq(judge_at(CHASE, 300), REASON_DCACHE_MISS);
    for (size_t i = 0; i < 2; i++) {
        cr_assert_eq(code[i].reason_count, 1);
        cr_assert_eq(code[i].reasons[0].culprit, code[0].address);
        cr_assert_eq(code[i].reasons[0].source, SOURCE_SIMULATED);
    }
    cr_assert_eq(code[3].reason_count, 0);
    cr_assert(fabs(verdict.iteration_ns - 300) < 0.01);
    cr_assert(isnan(code[0].cycles_per_execution));
}

Test(reasons, a_chase_with_no_time_for_misses_is_a_dependency)
{
    cr_assert_eq(judge_at(CHASE, 4.5), REASON_DEPENDENCY);
    cr_assert_eq(verdict.reason_count, 1);
}

Test(reasons, a_stream_is_blamed_only_when_it_is_slow)
{
    cr_assert_eq(judge_at(STREAM, 1.2), FLAT_OUT);
    cr_assert_not(code[1].unexplained);
    cr_assert_eq(judge_at(STREAM, 2.2), UNEXPLAINED);
    cr_assert_eq(judge_at(STREAM, 8), REASON_DCACHE_MISS);
}

Test(reasons, mispredictions_need_the_time_that_they_would_cost)
{
    cr_assert_eq(judge_at(FILTER, 12), REASON_BRANCH_MISS);
    cr_assert_eq(code[2].reasons[0].culprit, code[1].address);
    cr_assert_eq(code[3].reasons[0].culprit, code[1].address);
    cr_assert_eq(judge_at(FILTER, 3.5), UNEXPLAINED);
    cr_assert_eq(judge_at(FILTER, 2), FLAT_OUT);
}

Test(reasons, divisions_queue_or_wait_for_each_other)
{
    cr_assert_eq(judge_at(DIVIDE_APART, 8), REASON_BUSY_UNIT);
    cr_assert_eq(verdict.reasons[0].culprit, code[1].address);
    cr_assert_eq(judge_at(DIVIDE_APART, 40), REASON_BUSY_UNIT);
    cr_assert_eq(judge_at(DIVIDE_IN_TURN, 16), REASON_DEPENDENCY);
    cr_assert_eq(verdict.reasons[0].source, SOURCE_STATIC);
}

Test(reasons, a_chain_is_followed_through_a_variable_in_memory)
{
    cr_assert_eq(judge_at(THROUGH_MEMORY, 8), REASON_DEPENDENCY);
    cr_assert(strstr(verdict.reasons[0].evidence, "7.0 cycles"));
    cr_assert_eq(judge_at(THROUGH_MEMORY, 100), UNEXPLAINED);
    cr_assert(code[2].unexplained);
}

Test(reasons, without_counts_only_what_the_code_shows_is_claimed)
{
    const struct row *loops[] = {CHASE, FILTER, DIVIDE_APART, THROUGH_MEMORY};
    const int expected[] = {UNEXPLAINED, UNEXPLAINED, REASON_BUSY_UNIT, REASON_DEPENDENCY};
    for (size_t i = 0; i < ARRAY_LENGTH(loops); i++) {
        lay_out(loops[i], 10);
        evidence.simulated.by_index = NULL;
        cr_assert_eq(judge(), expected[i], "loop %zu", i);
        cr_assert(isnan(verdict.iteration_ns));
    }
}

Test(reasons, a_simulation_that_was_cut_short_gives_no_time)
{
    lay_out(STREAM, 8);
    evidence.simulated.partial = true;
    cr_assert_eq(judge(), UNEXPLAINED);
    cr_assert(isnan(verdict.iteration_ns));
    lay_out(FILTER, 12);
    evidence.simulated.partial = true;
    cr_assert_eq(judge(), REASON_BRANCH_MISS);
    code[0].amount = code[2].amount;
    code[1].amount = code[3].amount;
    code[2].amount = code[3].amount = (struct amount){0};
    cr_assert_eq(judge(), UNEXPLAINED);
}

Test(reasons, a_gloomy_model_hides_no_stall_and_is_not_believed)
{
    lay_out(FILTER, 12);
    struct instruction_model part = {.index = 0, .latency_cycles = 13, .on_chain = true};
    struct loop_model model = {.chain_cycles = 13, .instructions = &part, .count = 1};
    evidence.models = (__typeof__(evidence.models)){&model, 1, 1};
    cr_assert_eq(judge(), REASON_BRANCH_MISS);

    lay_out(STREAM, 4);
    part = (struct instruction_model){.index = 1, .unit_cycles = 4};
    model =
        (struct loop_model){.unit = "port", .unit_cycles = 4, .instructions = &part, .count = 1};
    evidence.models = (__typeof__(evidence.models)){&model, 1, 1};
    cr_assert_eq(judge(), REASON_BUSY_UNIT);
    model.unit_cycles = 8;
    cr_assert_eq(judge(), UNEXPLAINED);
}

Test(reasons, a_few_samples_prove_nothing)
{
    lay_out(CHASE, 300);
    code[1].amount.samples = 3;
    cr_assert_eq(judge(), UNEXPLAINED);
}

Test(reasons, measured_counts_win_and_their_skid_is_undone)
{
    lay_out(CHASE, 300);
    struct instruction_counts measured[MOST] = {
        [1] = {4.0 * ITERATIONS, 300.0 * ITERATIONS, .first_level_misses = ITERATIONS}};
    evidence.measured = (struct count_evidence){SOURCE_MEASURED, .by_index = measured};
    cr_assert_eq(judge(), REASON_DCACHE_MISS);
    cr_assert_eq(verdict.reasons[0].source, SOURCE_MEASURED);
    cr_assert_eq(verdict.reasons[0].culprit, code[0].address);
    cr_assert(fabs(code[1].cycles_per_execution - 300) < 0.01);
}
