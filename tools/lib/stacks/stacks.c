#include "stacks/stacks.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "stacks/merging.h"
#include "stacks/processes.h"
#include "stacks/symbols/brief_names.h"
#include "stacks/symbols/symbolizer.h"

#define EXPIRY_PERIOD_NS (10 * NS_PER_MS) /* of the frames that were posted for samples */
/* An interpreter allocates hundreds of times before cst can have found it. */
#define STARTING_NS (20 * NS_PER_MS)

enum {
    UNREAD_AT_START = 20 /* samples that a runtime may get before cst has found it */
};

/* What a walk has found. */
struct walked {
    stack_id stack;
    enum unwind_end end;
    enum merging merging;
    struct runtime_lock lock;
    char thread_name[THREAD_NAME_SIZE];
    bool has_language;
    const char *unread_language;
    uint64_t files_version; /* of the process at the time */
};

struct stacks {
    struct recorder *recorder;
    struct stack_table *table;
    struct binaries binaries;
    struct processes processes;
    struct unwinder unwinder;
    bool names_early, all_named, without_runtimes;
    frame_id first_unnamed;
    struct binary *kernel;  /* once a stack has had a frame there */
    struct walk walk;       /* kept for its memory */
    VECTOR(frame_id) shown; /* likewise: its frames that are not hidden, root first */
    struct merger merger;
    bool merging_noted[MERGING_COUNT];
    struct walked last;
    struct idmap walked_early; /* of struct walked, by record_key */
    uint64_t delivered_key, expired_ns;
    uint64_t language_stacks, unread_stacks;
    const char *unread_language;
};

static void walk_early(const struct record *record, void *context);

static void observe(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    if (stacks->walked_early.count && stacks->delivered_key != record_key(record))
        free(idmap_remove(&stacks->walked_early, stacks->delivered_key));
    stacks->delivered_key = record_key(record);
    if (record->time_ns > stacks->expired_ns + EXPIRY_PERIOD_NS) {
        frame_readers_expire(recorder_frame_readers(stacks->recorder), stacks->expired_ns);
        stacks->expired_ns = record->time_ns;
    }
    if (record->kind == RECORD_GAP && recorder_is_task_source(stacks->recorder, record->source))
        processes_forget_maps(&stacks->processes);
    else
        processes_observe(&stacks->processes, record);
    if (record->kind == RECORD_EXIT && !processes_find(&stacks->processes, record->pid))
        frame_readers_remove(recorder_frame_readers(stacks->recorder), record->pid,
                             record->time_ns);
}

static bool is_c_library(const struct binary *binary)
{
    return binary && has_prefix(path_basename(binary->path), "libc.");
}

/* The sources must know of an interpreter from its first sample on, so this cannot wait either. */
static void follow_frame_readers(struct frame_readers *readers, const struct record *record,
                                 struct binary *mapped)
{
    if (record->kind == RECORD_MAP) {
        struct mapping mapping = {record->map.start, record->map.start + record->map.length,
                                  record->map.file_offset, mapped};
        runtimes_add_frame_reader(readers, record->pid, &mapping, record->time_ns);
    } else if (record->kind == RECORD_COMM && record->comm.exec) {
        frame_readers_remove(readers, record->pid, record->time_ns);
    } else if (record->kind == RECORD_FORK && record->pid != record->fork.parent_pid) {
        struct frame_reader inherited = frame_readers_get(readers, record->fork.parent_pid);
        inherited.since_ns = record->time_ns;
        frame_readers_remove(readers, record->pid, record->time_ns);
        if (inherited.open && !frame_readers_get(readers, record->pid).open)
            frame_readers_put(readers, record->pid, &inherited);
    }
}

/* By the time that its record is delivered, a short-lived program may have been deleted. */
static void open_file_early(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    struct binary *binary =
        record->kind == RECORD_MAP ? binaries_for_map(&stacks->binaries, record) : NULL;
    if (!stacks->without_runtimes)
        follow_frame_readers(recorder_frame_readers(stacks->recorder), record, binary);
    if (stacks->names_early && is_c_library(binary))
        symbolizer_prepare(&stacks->binaries, binary);
}

static struct stacks *new_with_table(struct recorder *recorder, struct stack_table *table)
{
    struct stacks *stacks = xcalloc(1, sizeof *stacks);
    stacks->recorder = recorder;
    stacks->table = stacks->binaries.table = table;
    stacks->merger.limits = DEFAULT_MERGE_LIMITS;
    stacks->processes.binaries = &stacks->binaries;
    long chain_limit = PERF_MAX_STACK_DEPTH;
    file_read_number("/proc/sys/kernel/perf_event_max_stack", &chain_limit);
    stacks->unwinder = (struct unwinder){.binaries = &stacks->binaries, .chain_limit = chain_limit};
    recorder_add_early_sink(recorder, open_file_early, stacks);
    recorder_add_early_sink(recorder, walk_early, stacks);
    /* ptrace's stops need a CPU at once, and the thread stands still until they get one. Loading
     * the C library's debug information takes a CPU for a tenth of a second. */
    stacks->binaries.defers_system_names = !target_uses_perf(recorder_target(recorder)->spec);
    recorder_follow_tasks(recorder, true);
    recorder_add_sink(recorder, observe, stacks);
    return stacks;
}

struct stacks *stacks_new(struct recorder *recorder)
{
    return new_with_table(recorder, stack_table_new());
}

struct stacks *stacks_new_recorded(struct recorder *recorder,
                                   const struct recorded_machine *machine,
                                   struct stack_table *table)
{
    struct stacks *stacks = new_with_table(recorder, table);
    stacks->binaries.recorded = machine;
    stacks->without_runtimes = true;
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    processes_free(&stacks->processes);
    unwinder_free(&stacks->unwinder);
    struct stack_table *own_table = stacks->binaries.recorded ? NULL : stacks->table;
    binaries_free(&stacks->binaries);
    stack_table_free(own_table);
    vector_free(&stacks->walk.frames);
    vector_free(&stacks->shown);
    merger_free(&stacks->merger);
    idmap_free(&stacks->walked_early, free);
    free(stacks);
}

struct stack_table *stacks_table(const struct stacks *stacks)
{
    return stacks->table;
}

static stack_id push_kernel_frames(struct stacks *stacks, stack_id stack,
                                   const struct raw_stack *raw)
{
    if (raw->kernel_depth && !stacks->kernel) {
        stacks->kernel = binaries_kernel(&stacks->binaries);
        symbolizer_prepare(&stacks->binaries, stacks->kernel);
    }
    /* All but the first are return addresses, and one byte back is inside the call. */
    for (uint32_t i = raw->kernel_depth; i-- > 0;)
        stack = stack_table_push(stacks->table, stack,
                                 stack_table_add_frame(stacks->table, stacks->kernel->module,
                                                       raw->kernel_chain[i] - (i > 0)));
    return stack;
}

/* All zeroes for a record that has none. */
static struct raw_stack raw_stack_of(const struct record *record)
{
    if (record->kind == RECORD_SNAPSHOT)
        return record->snapshot.stack;
    if (record->kind == RECORD_WAKE)
        return record->wake.stack;
    if (record->kind != RECORD_SAMPLE)
        return (struct raw_stack){0};
    struct raw_stack raw = record->sample.stack;
    if (!raw.kernel_depth && !raw.user_depth && !raw.registers) {
        /* No stack was taken, so the one address is a chain of its own. */
        raw.kernel_chain = raw.user_chain = &record->sample.ip;
        raw.kernel_depth = record->sample.in_kernel;
        raw.user_depth = !record->sample.in_kernel;
    }
    return raw;
}

const struct runtimes *stacks_runtimes(struct stacks *stacks, int32_t pid)
{
    struct process *process = processes_find(&stacks->processes, pid);
    if (!process || !process->runtimes.found.count || stacks->without_runtimes)
        return NULL;
    runtimes_open(&process->runtimes, recorder_notes(stacks->recorder));
    return &process->runtimes;
}

static void note_runtimes_left_out(struct stacks *stacks, struct process *process)
{
    process->runtimes_noted = true;
    vector_each (runtime, &process->runtimes.found)
        if ((*runtime)->kind->finish)
            notes_add(
                recorder_notes(stacks->recorder), "Not seen: %s functions, %s.",
                (*runtime)->kind->language,
                stacks->binaries.recorded
                    ? "unless there is a perf map. `cst sample` reads them as the program runs"
                    : "in stacks that were taken by frame pointers alone");
}

static void walk_user_stack(struct stacks *stacks, struct process *process,
                            const struct record *record, const struct raw_stack *raw)
{
    static const struct address_space nothing_mapped;
    struct walk *walk = &stacks->walk;
    *walk = (struct walk){.unwinder = &stacks->unwinder,
                          .space = process ? &process->space : &nothing_mapped,
                          .raw = raw,
                          .runtimes = raw->registers ? stacks_runtimes(stacks, record->pid) : NULL,
                          .shows_hidden = recorder_target(stacks->recorder)->spec->native_frames,
                          .tid = record->tid,
                          .time_ns = record->time_ns,
                          .call = record->kind == RECORD_SNAPSHOT ? record->snapshot.call : NULL,
                          .frames = walk->frames};
    unwinder_walk(walk);
    if (process && process->runtimes.found.count && !process->runtimes_noted &&
        (stacks->binaries.recorded || (!raw->registers && raw->user_depth > 1)))
        note_runtimes_left_out(stacks, process);
    /* An address in known code shows that exec is over. */
    if (process && walk->frames.count)
        process->loading = false;
    if (process && process->loading && raw->kernel_depth)
        walk->end = UNWIND_WHOLE;
    if (!walk->frames.count && walk->end != UNWIND_WHOLE)
        walk_add_label(walk, "[unknown]");
    if (walk->end != UNWIND_WHOLE)
        walk_add_label(walk, "[truncated]");
}

static struct walked walk_record(struct stacks *stacks, struct process *process,
                                 const struct record *record)
{
    struct raw_stack raw = raw_stack_of(record);
    const struct walk *walk = &stacks->walk;
    if (process && process->runtimes.found.count && !raw.heap_frames)
        frame_readers_fetch(recorder_frame_readers(stacks->recorder), record, &raw);
    walk_user_stack(stacks, process, record, &raw);
    struct walked walked = {.end = walk->end,
                            .lock = walk->lock,
                            .unread_language = walk->unread_language,
                            .files_version = process ? process->files_version : 0};
    memcpy(walked.thread_name, walk->thread_name, sizeof walked.thread_name);
    stacks->shown.count = 0;
    for (size_t i = walk->frames.count; i-- > 0;) {
        const struct walked_frame *frame = &walk->frames.items[i];
        walked.has_language |= frame->is_language;
        if (!frame->hidden || walk->shows_hidden)
            vector_push(&stacks->shown, frame->id);
    }
    /* The stack of a wait is rare, and its callers say what is awaited, so it is kept whole. */
    if (record->kind == RECORD_SAMPLE)
        walked.stack = merger_add(&stacks->merger, stacks->table, stacks->shown.items,
                                  stacks->shown.count, &walked.merging);
    else
        vector_each (frame, &stacks->shown)
            walked.stack = stack_table_push(stacks->table, walked.stack, *frame);
    walked.stack = push_kernel_frames(stacks, walked.stack, &raw);
    stacks->all_named = false;
    return walked;
}

/* A runtime that generates code is read from the live process, which may move things, or end, in
 * the tenth of a second before the record is delivered. So its stacks are walked as they arrive. */
static void walk_early(const struct record *record, void *context)
{
    struct stacks *stacks = context;
    const struct runtimes *runtimes =
        raw_stack_of(record).registers ? stacks_runtimes(stacks, record->pid) : NULL;
    bool reads_live = false;
    for (size_t i = 0; runtimes && i < runtimes->open.count; i++)
        reads_live |= runtimes->open.items[i]->kind->step != NULL;
    if (reads_live)
        *(struct walked *)idmap_ensure(&stacks->walked_early, record_key(record),
                                       sizeof(struct walked)) =
            walk_record(stacks, processes_find(&stacks->processes, record->pid), record);
}

/* At once, since a live view shows totals long before the run ends. */
static void note_merging(struct stacks *stacks, enum merging merging)
{
    if (merging == MERGED_NOTHING || stacks->merging_noted[merging])
        return;
    stacks->merging_noted[merging] = true;
    bool cut = merging == MERGED_CALLERS;
    notes_add(recorder_notes(stacks->recorder),
              "Merged: %s in some stacks, shown as [merged], since there were too many different "
              "stacks to keep. %s",
              cut ? "the callers" : "repeated calls",
              cut ? "Self times are right, but the total times of callers are too low."
                  : "Leaving out repeats changes no self or total time.");
}

stack_id stacks_intern(struct stacks *stacks, const struct record *record, enum unwind_end *end)
{
    struct process *process = processes_find(&stacks->processes, record->pid);
    const struct walked *early = idmap_get(&stacks->walked_early, record_key(record));
    const struct walked *walked = &stacks->last;
    stacks->last = early && process && early->files_version == process->files_version
                       ? *early
                       : walk_record(stacks, process, record);
    if (early && early->lock.name) /* a second walk may come after the wait is over */
        stacks->last.lock = early->lock;
    stacks->all_named = false;
    note_merging(stacks, walked->merging);
    stacks->language_stacks += walked->has_language;
    stacks->unread_stacks +=
        walked->unread_language &&
        record->time_ns > recorder_result(stacks->recorder)->start_ns + STARTING_NS;
    stacks->unread_language = walked->unread_language ?: stacks->unread_language;
    /* The first thread's name is that of the process. */
    if (*walked->thread_name && record->tid != record->pid)
        recorder_name_thread(stacks->recorder, record->tid, walked->thread_name);
    if (end)
        *end = walked->end;
    return walked->stack;
}

struct runtime_lock stacks_runtime_lock(const struct stacks *stacks)
{
    return stacks->last.lock;
}

static struct runtime *runtime_with_parked(struct stacks *stacks, int32_t pid)
{
    const struct runtimes *runtimes = stacks_runtimes(stacks, pid);
    for (size_t i = 0; runtimes && i < runtimes->open.count; i++)
        if (runtimes->open.items[i]->kind->each_parked)
            return runtimes->open.items[i];
    return NULL;
}

bool stacks_each_parked(struct stacks *stacks, int32_t pid, parked_visitor *visit, void *context)
{
    struct runtime *runtime = runtime_with_parked(stacks, pid);
    return runtime && runtime->kind->each_parked(runtime, visit, context);
}

bool stacks_intern_parked(struct stacks *stacks, int32_t pid, const struct parked_task *task,
                          stack_id *stack)
{
    struct runtime *runtime = runtime_with_parked(stacks, pid);
    unsigned char memory[64 << 10];
    struct registers registers;
    size_t size =
        runtime ? runtime->kind->copy_parked(runtime, task, &registers, memory, sizeof memory) : 0;
    struct record record = {.kind = RECORD_SNAPSHOT,
                            .pid = pid,
                            .snapshot.stack = {.registers = &registers,
                                               .memory = memory,
                                               .memory_size = (uint32_t)size}};
    if (size)
        *stack = walk_record(stacks, processes_find(&stacks->processes, pid), &record).stack;
    return size != 0;
}

void stacks_leave_out_runtimes(struct stacks *stacks)
{
    stacks->without_runtimes = true;
}

void stacks_expect_symbolization(struct stacks *stacks)
{
    stacks->names_early = true;
    stacks->binaries.defers_system_names = false;
}

void stacks_name_kernel_on_demand(struct stacks *stacks, bool on_demand)
{
    stacks->binaries.defers_kernel_names = on_demand;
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
    const struct binary *skipped = stacks->binaries.defers_kernel_names ? stacks->kernel : NULL;
    for (frame_id frame = 0; frame < intern_count(&stacks->table->frames); frame++)
        if (!skipped || stack_table_frame(stacks->table, frame)->module != skipped->module)
            symbolizer_name_frame(&stacks->binaries, frame, recorder_notes(stacks->recorder));
    symbolizer_finish(&stacks->binaries, recorder_notes(stacks->recorder));
    if (stacks->unread_stacks > UNREAD_AT_START + stacks->language_stacks / 100)
        notes_add(
            recorder_notes(stacks->recorder),
            "Not seen: some %s frames, in %.0f%% of the stacks that have any. They could not be "
            "read at the moment of the sample, and are shown as [unknown %s].",
            stacks->unread_language,
            100.0 * (double)stacks->unread_stacks / (double)stacks->language_stacks,
            stacks->unread_language);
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
    const struct process *process = processes_find(&stacks->processes, pid);
    struct binary *program = process ? process->program : NULL;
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
    idmap_free(&stacks->walked_early, free);
    processes_mark_binaries(&stacks->processes);
    if (stacks->kernel)
        stacks->kernel->in_use = true;
    binaries_renew(&stacks->binaries);
    recorder_forget_ended(stacks->recorder);
}
