#include "script.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The target maps one file, which does not exist. Each function gets an address in it. */
#define PROGRAM "/nonexistent/program"

enum {
    CODE_ADDRESS = 0x400000,
    CODE_BYTES = 0x100000,
    FUNCTION_BYTES = 64,
    STACK_ADDRESS = 0x70000000,
    DEPTH_MAX = 64
};

static uint64_t read_clock(const struct recorder *recorder)
{
    return ((const struct script *)recorder)->now_ns;
}

static void destroy(struct recorder *recorder)
{
    struct script *script = (struct script *)recorder;
    vector_each (source, &recorder->sources) /* their early sinks have kept state */
        if ((*source)->operations->close)
            (*source)->operations->close(*source);
    vector_free(&recorder->target.processes.ids);
    intern_free(&script->functions);
    notes_free(&script->notes);
}

struct script *script_new(void)
{
    static const struct driver driver = {.now_ns = read_clock, .destroy = destroy};
    static char *command[] = {PROGRAM, NULL};
    struct script *script = xcalloc(1, sizeof *script);
    script->spec = (struct target_spec){.argv = command, .source = SOURCE_PERF_EVENT};
    script->now_ns = SCRIPT_START_NS;
    script->tasks = (struct source){.name = "script", .recorder = &script->recorder};
    dispatcher_init(&script->recorder, &driver, &script->spec, &script->notes);
    script->recorder.tasks.source = &script->tasks;
    vector_push(&script->recorder.target.processes.ids, SCRIPT_PID);
    return script;
}

void script_free(struct script *script)
{
    recorder_free(&script->recorder);
}

static struct source *find_source(const struct script *script, enum source_role role)
{
    vector_each (source, &script->recorder.sources)
        if ((*source)->role == role)
            return *source;
    return NULL;
}

void script_start(struct script *script, struct stacks *stacks)
{
    script->switches = find_source(script, ROLE_SWITCHES);
    script->offcpu_samples = find_source(script, ROLE_OFFCPU_SAMPLES);
    script->marks = find_source(script, ROLE_MARKS);
    script->cpu_samples = find_source(script, ROLE_OTHER);
    dispatcher_begin(&script->recorder, script->now_ns);
    dispatcher_call_start_hooks(&script->recorder);
    if (!stacks)
        return;
    script->table = stacks_table(stacks);
    script_emit(
        script, &script->tasks,
        (struct record){.kind = RECORD_MAP,
                        .tid = SCRIPT_PID,
                        .map = {.start = CODE_ADDRESS, .length = CODE_BYTES, .path = PROGRAM}});
}

void script_advance(struct script *script, uint64_t duration_ns)
{
    struct recorder *recorder = &script->recorder;
    uint64_t until_ns = script->now_ns + duration_ns;
    do {
        script->now_ns = MAX(script->now_ns, MIN(until_ns, dispatcher_next_due_ns(recorder)));
        while (dispatcher_deliver(recorder, script->now_ns))
            ;
        dispatcher_fire_timers(recorder, script->now_ns);
    } while (script->now_ns < until_ns);
}

void script_end(struct script *script)
{
    script->recorder.run.end_ns = script->now_ns;
    dispatcher_end(&script->recorder);
}

void script_emit(struct script *script, struct source *source, struct record record)
{
    cr_assert(source, "no model has added a source for records of kind %d", record.kind);
    record.pid = record.pid ?: SCRIPT_PID;
    record.time_ns = record.time_ns ?: script->now_ns;
    recorder_emit(source, &record);
}

/* There are no symbols to read, so the function's frame is given its name beforehand. */
static uint64_t address_of(struct script *script, const char *function)
{
    struct stack_table *table = script->table;
    cr_assert(table, "a script with stacks has to pass them to script_start");
    uint32_t module = 0;
    while (table->modules.items[module].path != stack_table_add_string(table, PROGRAM))
        module++;
    uint64_t offset = (uint64_t)intern_add_string(&script->functions, function) * FUNCTION_BYTES;
    frame_id frame = stack_table_add_frame(table, module, offset);
    struct source_line line = {.function = stack_table_add_string(table, function)};
    size_t named;
    stack_table_lines(table, frame, &named);
    if (!named)
        stack_table_name_frame(table, frame, &line, 1);
    return CODE_ADDRESS + offset;
}

/* The registers and the stack of a program that keeps frame pointers. */
struct stack_image {
    struct registers registers;
    struct {
        uint64_t caller_fp, return_address;
    } frames[DEPTH_MAX];
};

static struct raw_stack make_stack(struct script *script, const char *stack,
                                   struct stack_image *image)
{
    if (!stack)
        return (struct raw_stack){0};
    *image = (struct stack_image){0};
    char *functions = xstrdup(stack), *rest = functions;
    uint64_t fp = 0, return_address = 0;
    size_t at = DEPTH_MAX;
    for (char *function; (function = strsep(&rest, ";"));) {
        cr_assert_gt(at, 0, "the stack is too deep");
        image->frames[--at].caller_fp = fp;
        image->frames[at].return_address = return_address;
        fp = STACK_ADDRESS + at * sizeof *image->frames;
        return_address = address_of(script, function) + 1; /* just after a call at that address */
    }
    free(functions);
    register_set(&image->registers, REGISTER_PC, return_address - 1);
    register_set(&image->registers, REGISTER_FP, fp);
    register_set(&image->registers, REGISTER_SP, fp);
    return (struct raw_stack){.registers = &image->registers,
                              .memory = (const unsigned char *)&image->frames[at],
                              .memory_size = (DEPTH_MAX - at) * sizeof *image->frames};
}

void script_thread(struct script *script, pid_t tid, const char *name)
{
    struct record comm = {.kind = RECORD_COMM, .tid = tid};
    snprintf(comm.comm.name, sizeof comm.comm.name, "%s", name);
    if (tid != SCRIPT_PID)
        script_emit(
            script, &script->tasks,
            (struct record){.kind = RECORD_FORK, .tid = tid, .fork = {SCRIPT_PID, SCRIPT_PID}});
    script_emit(script, &script->tasks, comm);
}

void script_exit(struct script *script, pid_t tid)
{
    script_emit(script, &script->tasks, (struct record){.kind = RECORD_EXIT, .tid = tid});
}

static void emit_switch(struct script *script, pid_t tid, bool out, bool preempted)
{
    script_emit(script, script->switches,
                (struct record){.kind = RECORD_SWITCH,
                                .tid = tid,
                                .context_switch = {.out = out, .preempted = preempted}});
}

void script_block(struct script *script, pid_t tid)
{
    emit_switch(script, tid, true, false);
}

void script_preempt(struct script *script, pid_t tid)
{
    emit_switch(script, tid, true, true);
}

void script_resume(struct script *script, pid_t tid)
{
    emit_switch(script, tid, false, false);
}

void script_offcpu_sample(struct script *script, pid_t tid, const char *stack,
                          struct thread_call call)
{
    struct stack_image image;
    call.began_ns = call.began_ns ?: script->now_ns;
    if (!call.state)
        call.state = 'S';
    script_emit(script, script->offcpu_samples,
                (struct record){.kind = RECORD_SNAPSHOT,
                                .tid = tid,
                                .snapshot = {make_stack(script, stack, &image), &call}});
}

void script_wake(struct script *script, pid_t waker_tid, const char *stack, pid_t woken_tid)
{
    struct stack_image image;
    script_emit(script, script->offcpu_samples,
                (struct record){
                    .kind = RECORD_WAKE,
                    .tid = waker_tid,
                    .wake = {.stack = make_stack(script, stack, &image), .woken_tid = woken_tid}});
}

void script_cpu_sample(struct script *script, pid_t tid, const char *stack, uint64_t weight_ns)
{
    struct stack_image image;
    script_emit(script, script->cpu_samples,
                (struct record){
                    .kind = RECORD_SAMPLE,
                    .tid = tid,
                    .sample = {.weight = weight_ns, .stack = make_stack(script, stack, &image)}});
}

void script_mark(struct script *script, pid_t tid, enum mark_kind kind, const char *name,
                 uint64_t id)
{
    script_emit(script, script->marks,
                (struct record){.kind = RECORD_MARK,
                                .tid = tid,
                                .mark = {.kind = kind, .name = name, .id_low = id}});
}

void script_sleep(struct script *script, pid_t tid, uint64_t duration_ns, const char *stack,
                  struct thread_call call)
{
    script_block(script, tid);
    script_advance(script, duration_ns / 2);
    script_offcpu_sample(script, tid, stack, call);
    script_advance(script, duration_ns - duration_ns / 2);
    script_resume(script, tid);
}

void script_run(struct script *script, pid_t tid, uint64_t duration_ns, const char *stack,
                uint64_t period_ns)
{
    for (; duration_ns >= period_ns; duration_ns -= period_ns) {
        script_advance(script, period_ns);
        script_cpu_sample(script, tid, stack, period_ns);
    }
    script_advance(script, duration_ns);
}
