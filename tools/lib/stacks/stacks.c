#include "stacks/stacks.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "stacks/processes.h"
#include "stacks/symbols/brief_names.h"
#include "stacks/symbols/symbolizer.h"
#include "stacks/unwind/unwinder.h"

struct stacks {
    struct recorder *recorder;
    struct stack_table *table;
    struct binaries binaries;
    struct processes processes;
    struct unwinder unwinder;
    bool names_early, all_named;
    frame_id first_unnamed;
    struct binary *kernel;    /* once a stack has had a frame there */
    struct frame_list frames; /* of the stack in hand, leaf first */
};

static void observe(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    if (record->kind == RECORD_GAP && recorder_is_task_source(stacks->recorder, record->source))
        processes_forget_maps(&stacks->processes);
    else
        processes_observe(&stacks->processes, record);
}

static bool is_c_library(const struct binary *binary)
{
    return binary && has_prefix(path_basename(binary->path), "libc.");
}

/* By the time that its record is delivered, a short-lived program may have been deleted. */
static void open_file_early(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    if (record->kind != RECORD_MAP)
        return;
    struct binary *binary = binaries_for_map(&stacks->binaries, record);
    if (stacks->names_early && is_c_library(binary))
        symbolizer_prepare(&stacks->binaries, binary);
}

struct stacks *stacks_new(struct recorder *recorder)
{
    struct stacks *stacks = xcalloc(1, sizeof *stacks);
    stacks->recorder = recorder;
    stacks->table = stacks->binaries.table = stack_table_new();
    stacks->processes.binaries = &stacks->binaries;
    long chain_limit = PERF_MAX_STACK_DEPTH;
    file_read_number("/proc/sys/kernel/perf_event_max_stack", &chain_limit);
    stacks->unwinder = (struct unwinder){.binaries = &stacks->binaries, .chain_limit = chain_limit};
    recorder_add_early_sink(recorder, open_file_early, stacks);
    /* ptrace's stops need a CPU at once, and the thread stands still until they get one. Loading
     * the C library's debug information takes a CPU for a tenth of a second. */
    stacks->binaries.defers_system_names = !target_uses_perf(recorder_target(recorder)->spec);
    recorder_follow_tasks(recorder, true);
    recorder_add_sink(recorder, observe, stacks);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    processes_free(&stacks->processes);
    unwinder_free(&stacks->unwinder);
    binaries_free(&stacks->binaries);
    stack_table_free(stacks->table);
    vector_free(&stacks->frames.ids);
    free(stacks);
}

struct stack_table *stacks_table(const struct stacks *stacks)
{
    return stacks->table;
}

static void add_kernel_frames(struct stacks *stacks, const struct raw_stack *raw)
{
    if (!raw->kernel_depth)
        return;
    if (!stacks->kernel) {
        stacks->kernel = binaries_kernel(&stacks->binaries);
        symbolizer_prepare(&stacks->binaries, stacks->kernel);
    }
    /* All but the first are return addresses, and one byte back is inside the call. */
    for (uint32_t i = 0; i < raw->kernel_depth; i++)
        vector_push(&stacks->frames.ids,
                    stack_table_add_frame(stacks->table, stacks->kernel->module,
                                          raw->kernel_chain[i] - (i > 0)));
}

static void add_label(struct stacks *stacks, const char *label)
{
    vector_push(&stacks->frames.ids, stack_table_add_label(stacks->table, label));
}

static enum unwind_end add_user_frames(struct stacks *stacks, int32_t pid,
                                       const struct raw_stack *raw)
{
    size_t before = stacks->frames.ids.count;
    enum unwind_end end = unwinder_walk(&stacks->unwinder, processes_space(&stacks->processes, pid),
                                        raw, &stacks->frames);
    bool mapped = stacks->frames.ids.count > before;
    if (processes_is_loading(&stacks->processes, pid, mapped) && raw->kernel_depth)
        return UNWIND_WHOLE;
    if (!mapped && end != UNWIND_WHOLE)
        add_label(stacks, "[unknown]");
    return end;
}

static stack_id intern(struct stacks *stacks, int32_t pid, const struct raw_stack *raw,
                       enum unwind_end *end)
{
    stacks->frames.ids.count = 0;
    stacks->all_named = false;
    add_kernel_frames(stacks, raw);
    *end = add_user_frames(stacks, pid, raw);
    if (*end != UNWIND_WHOLE)
        add_label(stacks, "[truncated]");

    stack_id stack = EMPTY_STACK;
    for (size_t i = stacks->frames.ids.count; i > 0; i--)
        stack = stack_table_push(stacks->table, stack, stacks->frames.ids.items[i - 1]);
    return stack;
}

stack_id stacks_intern(struct stacks *stacks, const struct record *record, enum unwind_end *end)
{
    struct raw_stack raw = record->sample.stack;
    if (!raw.kernel_depth && !raw.user_depth && !raw.registers) {
        /* No stack was taken, so the one address is a chain of its own. */
        raw.kernel_chain = raw.user_chain = &record->sample.ip;
        raw.kernel_depth = record->sample.in_kernel;
        raw.user_depth = !record->sample.in_kernel;
    }
    return intern(stacks, record->pid, &raw, end);
}

stack_id stacks_intern_raw(struct stacks *stacks, int32_t pid, const struct raw_stack *raw)
{
    enum unwind_end end;
    return intern(stacks, pid, raw, &end);
}

void stacks_expect_symbolization(struct stacks *stacks)
{
    stacks->names_early = true;
    stacks->binaries.defers_system_names = false;
}

/* Loading names can take seconds on a busy machine. Meanwhile the rings have to be emptied, and
 * blocked threads sampled before they wake. */
static void name_during_run(struct stacks *stacks, frame_id frame)
{
    size_t named;
    stack_table_lines(stacks->table, frame, &named);
    while (!named && symbolizer_is_under_way(&stacks->binaries, frame) &&
           recorder_keep_watching(stacks->recorder))
        ;
    symbolizer_name_frame(&stacks->binaries, frame, recorder_notes(stacks->recorder));
}

void stacks_name(struct stacks *stacks, stack_id stack)
{
    for (; stack != EMPTY_STACK; stack = stack_table_caller(stacks->table, stack))
        name_during_run(stacks, stack_table_leaf(stacks->table, stack));
}

void stacks_name_promptly(struct stacks *stacks, stack_id stack)
{
    for (; stack != EMPTY_STACK; stack = stack_table_caller(stacks->table, stack)) {
        frame_id frame = stack_table_leaf(stacks->table, stack);
        uint64_t module = stack_table_frame(stacks->table, frame)->module;
        if (symbolizer_is_ready(&stacks->binaries, frame) ||
            is_c_library(binaries_of_module(&stacks->binaries, module)))
            name_during_run(stacks, frame);
    }
}

void stacks_name_some(struct stacks *stacks, uint64_t budget_ns)
{
    uint64_t until_ns = clock_now_ns() + budget_ns;
    for (frame_id frame = stacks->first_unnamed;
         frame < intern_count(&stacks->table->frames) && clock_now_ns() < until_ns; frame++) {
        if (!symbolizer_is_ready(&stacks->binaries, frame))
            continue;
        symbolizer_name_frame(&stacks->binaries, frame, recorder_notes(stacks->recorder));
        stacks->first_unnamed += frame == stacks->first_unnamed;
    }
}

void stacks_name_all(struct stacks *stacks)
{
    if (!stacks->all_named) /* each model of a run calls this */
        symbolizer_end_of_run(&stacks->binaries, recorder_notes(stacks->recorder));
    stacks->all_named = true;
    for (frame_id frame = 0; frame < intern_count(&stacks->table->frames); frame++)
        symbolizer_name_frame(&stacks->binaries, frame, recorder_notes(stacks->recorder));
    symbolizer_finish(&stacks->binaries, recorder_notes(stacks->recorder));
}

void stacks_stay_light(struct stacks *stacks, bool kernel)
{
    stacks->binaries.brief_names = true;
    if (!kernel)
        return;
    stacks->kernel = binaries_kernel(&stacks->binaries);
    brief_names_load(stacks->kernel, recorder_notes(stacks->recorder));
}

char *stacks_brief_name(struct stacks *stacks, frame_id frame)
{
    return brief_names_find(&stacks->binaries, frame, recorder_notes(stacks->recorder));
}

bool stacks_program(struct stacks *stacks, int32_t pid, uint32_t *module)
{
    struct binary *program = processes_program(&stacks->processes, pid);
    if (program) {
        brief_names_identify(&stacks->binaries, program);
        *module = program->module;
    }
    return program != NULL;
}

void stacks_renew(struct stacks *stacks)
{
    uint32_t chain_limit = stacks->unwinder.chain_limit;
    unwinder_free(&stacks->unwinder);
    stacks->unwinder = (struct unwinder){.binaries = &stacks->binaries, .chain_limit = chain_limit};
    processes_mark_binaries(&stacks->processes);
    if (stacks->kernel)
        stacks->kernel->in_use = true;
    binaries_renew(&stacks->binaries);
    recorder_forget_ended(stacks->recorder);
}
