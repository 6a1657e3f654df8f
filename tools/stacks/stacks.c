#include "stacks/stacks.h"

#include <linux/perf_event.h>

#include "base/file.h"
#include "stacks/naming.h"
#include "stacks/processes.h"

struct stacks {
    struct recorder *recorder;
    struct stack_table *table;
    struct binaries binaries;
    struct processes processes;
    long chain_limit;        /* the kernel walks no more frames than this */
    VECTOR(frame_id) frames; /* of the stack in hand, leaf first */
};

static void observe(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    if (record->kind == RECORD_GAP && recorder_is_task_source(stacks->recorder, record->source))
        processes_forget_maps(&stacks->processes);
    else
        processes_observe(&stacks->processes, record);
}

struct stacks *stacks_new(struct recorder *recorder)
{
    struct stacks *stacks = xcalloc(1, sizeof *stacks);
    stacks->recorder = recorder;
    stacks->table = stacks->binaries.table = stack_table_new();
    stacks->processes.binaries = &stacks->binaries;
    if (!file_read_number("/proc/sys/kernel/perf_event_max_stack", &stacks->chain_limit))
        stacks->chain_limit = PERF_MAX_STACK_DEPTH;
    recorder_follow_tasks(recorder, true);
    recorder_add_sink(recorder, observe, stacks);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    processes_free(&stacks->processes);
    binaries_free(&stacks->binaries);
    stack_table_free(stacks->table);
    vector_free(&stacks->frames);
    free(stacks);
}

struct stack_table *stacks_table(const struct stacks *stacks)
{
    return stacks->table;
}

/* A return address belongs to the instruction after the call, which may be in another line or even
 * another function. One byte back is inside the call. The leaf was interrupted, not calling. */
static uint64_t call_site(const uint64_t *chain, uint32_t index)
{
    return chain[index] - (index > 0);
}

static void add_kernel_frames(struct stacks *stacks, const uint64_t *chain, uint32_t depth)
{
    uint32_t kernel = depth ? binaries_kernel(&stacks->binaries)->module : 0;
    for (uint32_t i = 0; i < depth; i++)
        vector_push(&stacks->frames,
                    stack_table_add_frame(stacks->table, kernel, call_site(chain, i)));
}

/* Code without frame pointers sends the kernel's walk into data, so it ends at the first address
 * that is not code. */
static void add_user_frames(struct stacks *stacks, int32_t pid, const uint64_t *chain,
                            uint32_t depth)
{
    const struct address_space *space = processes_space(&stacks->processes, pid);
    for (uint32_t i = 0; i < depth; i++) {
        uint64_t address = call_site(chain, i);
        const struct mapping *mapping = address_space_find(space, address);
        if (!mapping) {
            if (i == 0)
                vector_push(&stacks->frames, stack_table_add_label(stacks->table, "[unknown]"));
            return;
        }
        vector_push(&stacks->frames,
                    stack_table_add_frame(stacks->table, mapping->binary->module,
                                          address - mapping->start + mapping->file_offset));
    }
}

stack_id stacks_intern(struct stacks *stacks, const struct record *record, bool *truncated)
{
    const struct raw_stack *raw = &record->sample.stack;
    stacks->frames.count = 0;
    add_kernel_frames(stacks, raw->kernel_chain, raw->kernel_depth);
    add_user_frames(stacks, record->pid, raw->user_chain, raw->user_depth);
    *truncated = (long)stacks->frames.count >= stacks->chain_limit;
    if (*truncated)
        vector_push(&stacks->frames, stack_table_add_label(stacks->table, "[truncated]"));
    if (!stacks->frames.count && record->sample.in_kernel)
        add_kernel_frames(stacks, &record->sample.ip, 1);
    else if (!stacks->frames.count)
        add_user_frames(stacks, record->pid, &record->sample.ip, 1);

    stack_id stack = EMPTY_STACK;
    for (size_t i = stacks->frames.count; i > 0; i--)
        stack = stack_table_push(stacks->table, stack, stacks->frames.items[i - 1]);
    return stack;
}

void stacks_name(struct stacks *stacks, stack_id stack)
{
    for (; stack != EMPTY_STACK; stack = stack_table_caller(stacks->table, stack))
        naming_name_frame(&stacks->binaries, stack_table_leaf(stacks->table, stack),
                          recorder_notes(stacks->recorder));
}

void stacks_name_all(struct stacks *stacks)
{
    for (frame_id frame = 0; frame < intern_count(&stacks->table->frames); frame++)
        naming_name_frame(&stacks->binaries, frame, recorder_notes(stacks->recorder));
}
