/* Synthetic samples of a PMU, in a function whose first instruction is followed by a loop. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "annotate/pmu/tally.h"
#include "annotate/reasons/reasons.h"

enum {
    ENTRY,
    LOAD,
    ADD,
    TEST,
    BRANCH,
    RETURN,
    LENGTH,
    PERIOD = 1000,
    RUN_NS = 1000000,
    OFFSET = 0x1000,
    ADDRESS = 0x401000
};

static struct listing listing;
static struct pmu_tally tally;
static struct evidence evidence;
static struct notes notes;
static uint32_t program;

static uint32_t add_module(const char *build_id)
{
    struct module module = {.kind = MODULE_FILE,
                            .path = stack_table_add_string(listing.table, "/bin/program"),
                            .build_id = stack_table_add_string(listing.table, build_id)};
    return stack_table_add_module(listing.table, &module);
}

static void set_up(void)
{
    static const struct instruction code[LENGTH] = {
        [ENTRY] = {.text = "xor %eax,%eax", .begins_block = true, .writes = 1},
        [LOAD] = {.text = "mov (%rdi),%rdi",
                  .begins_block = true,
                  .loads = true,
                  .reads = 2,
                  .addresses = 2,
                  .writes = 2},
        [ADD] = {.text = "add %rdi,%rax", .reads = 3, .writes = 5},
        [TEST] = {.text = "test %rdi,%rdi", .reads = 2, .writes = 4},
        [BRANCH] = {.text = "jne", .flow = FLOW_CONDITIONAL, .target = ADDRESS + 4, .reads = 4},
        [RETURN] = {.text = "ret", .flow = FLOW_RETURN, .begins_block = true},
    };
    listing = (struct listing){.module = "/bin/program", .build_id = "ab"};
    listing.table = stack_table_new();
    program = add_module("ab");
    for (uint64_t i = 0; i < LENGTH; i++) {
        struct instruction instruction = code[i];
        instruction.assembly = instruction.text;
        instruction.size = 4;
        instruction.offset = OFFSET + 4 * i;
        instruction.address = ADDRESS + 4 * i;
        instruction.loop = i == ENTRY || i == RETURN ? NO_LOOP : 0;
        vector_push(&listing.instructions, instruction);
    }
    vector_push(&listing.loops, (struct loop){LOAD, LOAD, BRANCH, NO_LOOP, .depth = 1});
    vector_reserve(&tally.events, (size_t)2 * ROLE_COUNT); /* so that they do not move */
}

TestSuite(pmu_tally, .init = set_up);

static struct tallied_event *open_event(enum pmu_role role)
{
    struct pmu_choice choice = {.role = role, .name = "EVENT:MASK"};
    choice.attr.sample_period = PERIOD;
    choice.attr.precise_ip = 3;
    vector_push(&tally.events,
                (struct tallied_event){
                    .choice = choice, .counted = 1, .running_ns = RUN_NS, .target_ns = RUN_NS});
    return &tally.events.items[tally.events.count - 1];
}

static struct tallied_event *fire(struct tallied_event *event, uint64_t index, int times,
                                  bool exact)
{
    frame_id frame = stack_table_add_frame(listing.table, program, OFFSET + 4 * index);
    stack_id stack = stack_table_push(listing.table, EMPTY_STACK, frame);
    for (int i = 0; i < times; i++)
        pmu_tally_add(event, listing.table, stack, exact);
    event->counted += (uint64_t)times * PERIOD;
    return event;
}

static const struct instruction_counts *count(void)
{
    free(evidence.measured.by_index);
    pmu_tally_count(&tally, &listing, &evidence.measured);
    pmu_tally_describe(&tally, &notes);
    return evidence.measured.by_index;
}

static void expect_note(const char *text)
{
    vector_each (line, &notes.lines)
        if (strstr(*line, text))
            return;
    cr_assert_fail("no note says '%s'", text);
}

Test(pmu_tally, each_sample_stands_for_a_period_at_its_instruction)
{
    fire(fire(open_event(ROLE_INSTRUCTIONS), ADD, 30, false), BRANCH, 10, false);
    const struct instruction_counts *counts = count();
    for (int i = 0; i < LENGTH; i++)
        cr_expect_eq(counts[i].executions, PERIOD * (i == ADD ? 30 : i == BRANCH ? 10 : 0));
    cr_expect_eq(evidence.measured.total_executions, 40 * PERIOD + 1);
    cr_expect(isnan(counts[ADD].cycles) && isnan(counts[ADD].mispredictions));
}

Test(pmu_tally, an_event_that_was_multiplexed_is_scaled)
{
    fire(open_event(ROLE_CYCLES), ADD, 10, false)->running_ns = RUN_NS / 4;
    fire(open_event(ROLE_MISPREDICTIONS), BRANCH, 10, true);
    const struct instruction_counts *counts = count();
    cr_expect_eq(counts[ADD].cycles, 40 * PERIOD);
    cr_expect_eq(counts[BRANCH].mispredictions, 10 * PERIOD);
    expect_note("for only 25% of the time");
}

Test(pmu_tally, another_build_at_the_same_path_is_left_out)
{
    struct tallied_event *cycles = fire(open_event(ROLE_CYCLES), ADD, 3, false);
    program = add_module("cd");
    fire(cycles, ADD, 50, false);
    cr_expect_eq(count()[ADD].cycles, 3 * PERIOD);
}

Test(pmu_tally, skid_is_judged_by_the_records_and_not_by_the_precision_that_opened)
{
    fire(open_event(ROLE_MISPREDICTIONS), BRANCH, 10, true);
    count();
    cr_expect(evidence.measured.precise);
    fire(open_event(ROLE_LAST_LEVEL_MISSES), ADD, 10, false);
    count();
    cr_expect_not(evidence.measured.precise);
    expect_note("very instruction: mispredicted branches (EVENT).");
    expect_note("after the cause: last-level data misses (EVENT).");
}

Test(pmu_tally, an_event_that_does_not_work_is_no_evidence_and_a_rare_one_is)
{
    fire(open_event(ROLE_CYCLES), ADD, 10, false);
    open_event(ROLE_FIRST_LEVEL_MISSES)->counted = 0;
    open_event(ROLE_LAST_LEVEL_MISSES)->counted = 100UL * PERIOD;
    open_event(ROLE_INSTRUCTION_MISSES)->running_ns = 0;
    open_event(ROLE_MISPREDICTIONS)->counted = PERIOD / 2;
    const struct instruction_counts *load = &count()[LOAD];
    cr_expect(isnan(load->first_level_misses) && isnan(load->last_level_misses));
    cr_expect(isnan(load->instruction_misses) && isnan(load->executions));
    cr_expect_eq(load->mispredictions, 0);
    expect_note("Not measured: first-level data misses (its counter stayed at 0), last-level data "
                "misses (it counted, but gave no samples), instruction misses (it never got a "
                "counter), instructions (no such event opens here).");
    expect_note("too rare for a single sample: mispredicted branches");
}

Test(pmu_tally, a_pmu_that_reads_nothing_gives_nothing)
{
    open_event(ROLE_CYCLES)->counted = 0;
    cr_expect_null(count());
}

Test(pmu_tally, kinds_of_core_add_up_unless_one_that_was_used_lacks_the_event)
{
    struct core_kind big = {.name = "cpu_core"}, little = {.name = "cpu_atom"};
    fire(open_event(ROLE_CYCLES), ADD, 10, true)->choice.kind = &big;
    fire(open_event(ROLE_MISPREDICTIONS), BRANCH, 10, true)->choice.kind = &big;
    struct tallied_event *on_little = open_event(ROLE_CYCLES);
    on_little->choice.kind = &little;
    on_little->target_ns = on_little->running_ns = 0;
    cr_expect_eq(count()[BRANCH].mispredictions, 10 * PERIOD);

    fire(on_little, ADD, 10, true)->target_ns = RUN_NS;
    on_little->running_ns = RUN_NS / 2;
    const struct instruction_counts *counts = count();
    cr_expect_eq(counts[ADD].cycles, 30 * PERIOD);
    cr_expect(isnan(counts[BRANCH].mispredictions));
    expect_note("mispredicted branches on cpu_atom (no such event opens here)");
}

Test(pmu_tally, losses_are_named)
{
    tally.lost = 1200;
    tally.throttled = 1;
    count();
    expect_note("Lost: 1,200 samples");
    expect_note("throttled the PMU's events 1 time,");
}

/* 100,000 iterations of `cycles` each, all sampled at `hot`, with one `cause` an iteration sampled
 * at `at`. */
static struct verdict weigh(int cycles, int hot, enum pmu_role cause, int at, bool exact)
{
    fire(open_event(ROLE_CYCLES), hot, 100 * cycles, false);
    fire(open_event(ROLE_INSTRUCTIONS), hot, 400, false);
    for (enum pmu_role role = ROLE_FIRST_LEVEL_MISSES; role < ROLE_COUNT; role++) {
        bool happens =
            role == cause || (role == ROLE_FIRST_LEVEL_MISSES && cause == ROLE_LAST_LEVEL_MISSES);
        fire(open_event(role), at, happens ? 100 : 0, exact);
    }
    count();
    listing.amount = listing.loops.items[0].amount = listing.instructions.items[hot].amount =
        (struct amount){.samples = 1000, .weight = 1000};
    static struct verdicts verdicts; /* the result may point into it */
    verdicts_free(&verdicts);
    reasons_find(&listing, &evidence, &(struct reasons_options){0}, &verdicts, &notes);
    cr_assert_eq(verdicts.all.count, 1);
    return verdicts.all.items[0];
}

static void expect_reason(struct verdict verdict, enum reason_kind kind, uint64_t culprit)
{
    cr_assert_eq(verdict.kind, VERDICT_EXPLAINED);
    cr_expect_eq(verdict.reasons[0].kind, kind);
    cr_expect_eq(verdict.reasons[0].source, SOURCE_MEASURED);
    cr_expect_eq(verdict.reasons[0].culprit, ADDRESS + 4 * culprit);
}

Test(pmu_tally, exact_misses_blame_the_load_and_cycles_are_for_each_execution)
{
    expect_reason(weigh(200, ADD, ROLE_LAST_LEVEL_MISSES, LOAD, true), REASON_DCACHE_MISS, LOAD);
    cr_expect_float_eq(listing.instructions.items[ADD].cycles_per_execution, 200, 1e-9);
}

Test(pmu_tally, misses_that_skid_still_blame_the_load)
{
    expect_reason(weigh(200, ADD, ROLE_LAST_LEVEL_MISSES, TEST, false), REASON_DCACHE_MISS, LOAD);
}

Test(pmu_tally, exact_misses_keep_their_load_when_another_event_skids)
{
    listing.instructions.items[ADD].loads = true;
    fire(open_event(ROLE_MISPREDICTIONS), LOAD, 1, false);
    expect_reason(weigh(200, TEST, ROLE_LAST_LEVEL_MISSES, ADD, true), REASON_DCACHE_MISS, ADD);
}

Test(pmu_tally, exact_mispredictions_blame_the_branch)
{
    expect_reason(weigh(22, LOAD, ROLE_MISPREDICTIONS, BRANCH, true), REASON_BRANCH_MISS, BRANCH);
}

Test(pmu_tally, mispredictions_that_skid_to_the_target_still_blame_the_branch)
{
    expect_reason(weigh(22, LOAD, ROLE_MISPREDICTIONS, ADD, false), REASON_BRANCH_MISS, BRANCH);
}

Test(pmu_tally, a_slow_loop_without_events_is_unexplained)
{
    cr_expect_eq(weigh(200, ADD, ROLE_CYCLES, ADD, true).kind, VERDICT_UNEXPLAINED);
}
