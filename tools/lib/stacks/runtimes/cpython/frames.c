#include "stacks/runtimes/cpython/frames.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "stacks/runtimes/cpython/memory.h"
#include "stacks/runtimes/cpython/threads.h"

#define RENAME_NS (500 * NS_PER_MS)

enum {
    FRAME_HEAD_BYTES = 104,
    FIRST_OWNER_ON_C_STACK = 3,
    NAMES_BYTES_MAX = HEAP_FRAMES_BYTES - sizeof(struct python_stack) -
                      PYTHON_DEPTH_MAX * sizeof(struct python_frame)
};

struct python_reader {
    struct python python; /* reads through `memory` */
    struct still_memory memory;
    struct python_facts facts;
    struct python_threads threads;
    struct python_codes codes;

    /* Of one reading. */
    uint64_t number;
    struct text names;
    VECTOR(uint64_t) cframes;
};

struct python_reader *python_reader_new(const struct runtime *runtime,
                                        const struct python_facts *facts)
{
    struct python_reader *reader = xcalloc(1, sizeof *reader);
    reader->memory.cache.process = *runtime;
    reader->python.runtime =
        (struct runtime){.read = still_memory_read, .read_context = &reader->memory};
    reader->facts = *facts;
    reader->threads.py_runtime = facts->py_runtime;
    return reader;
}

void python_reader_free(struct python_reader *reader)
{
    python_threads_free(&reader->threads);
    python_codes_free(&reader->codes);
    still_memory_free(&reader->memory);
    text_free(&reader->names);
    vector_free(&reader->cframes);
    free(reader);
}

/* Saves the threads of native libraries a search among all the others, at each of their samples. */
static bool may_be_in_interpreter(const struct python_reader *reader)
{
    const struct raw_stack *native = reader->memory.native;
    uint64_t start = reader->facts.code_start, size = reader->facts.code_end - start;
    for (size_t at = 0; at + 8 <= native->memory_size; at += 8)
        if (word_at(native->memory, at) - start < size)
            return true;
    return native->registers->value[REGISTER_PC] - start < size;
}

static bool read_thread_state(struct python_reader *reader, struct python_thread *thread,
                              unsigned char *state)
{
    const struct python *python = &reader->python;
    if (python_thread_read(python, thread, state) && python_current_frame(python, state))
        return true;
    if (!may_be_in_interpreter(reader))
        return false;
    python_thread_search(&reader->threads, python, thread);
    return python_thread_read(python, thread, state);
}

static uint32_t write_name(struct python_reader *reader, const char *name)
{
    size_t at = reader->names.length;
    text_add_bytes(&reader->names, name, strlen(name) + 1);
    return (uint32_t)at;
}

static uint32_t instruction_index(const struct python_layout *layout, const unsigned char *frame,
                                  uint64_t code)
{
    uint64_t instruction = word_at(frame, layout->frame_instruction);
    if (layout->minor == 10)
        return (uint32_t)instruction;
    return (uint32_t)MIN((instruction - code - layout->code_instructions) / 2, UINT32_MAX);
}

static bool add_frame(struct python_reader *reader, struct python_stack *stack,
                      const unsigned char *frame, uint64_t now_ns)
{
    const struct python_layout *layout = &reader->python.layout;
    uint64_t address = word_at(frame, layout->frame_code) & ~UINT64_C(3); /* 3.14 tags pointers */
    struct python_code *code = python_code_at(&reader->codes, &reader->python, address,
                                              word_at(frame, layout->frame_globals), now_ns);
    if (!code)
        return false;
    /* From 3.13 on, a frame of the interpreter's own checks what __init__ returns. */
    if (strcmp(code->file, "__init__") == 0)
        return true;
    if (code->written_in != reader->number) {
        code->written_in = reader->number;
        code->name_at = write_name(reader, code->name);
        code->file_at = write_name(reader, code->file);
    }
    stack->is_cut = stack->count == PYTHON_DEPTH_MAX || reader->names.length > NAMES_BYTES_MAX;
    if (!stack->is_cut)
        stack->frames[stack->count++] = (struct python_frame){
            .name_at = code->name_at,
            .file_at = code->file_at,
            .line =
                python_code_line(code, layout->minor, instruction_index(layout, frame, address)),
            .first_line = (uint32_t)code->identity.first_line};
    return true;
}

/* Up to 3.11, each call of the interpreter links a record on the native stack into a list. The
 * last of the list is inside the thread state, and stands for no call. */
static void list_cframes(struct python_reader *reader, const unsigned char *state)
{
    const struct python_layout *layout = &reader->python.layout;
    reader->cframes.count = 0;
    uint64_t at = layout->minor <= 11 ? word_at(state, layout->thread_cframe) : 0;
    for (uint64_t previous; at && reader->cframes.count <= PYTHON_DEPTH_MAX; at = previous) {
        previous = runtime_read_word(&reader->python.runtime, at + layout->cframe_previous);
        if (previous)
            vector_push(&reader->cframes, at);
    }
}

/* 3.10 calls the interpreter for every frame. A thread that is just entering or leaving it has one
 * of the two without the other, so they are paired from the outside in, and that one is left out.
 */
static bool place_one_to_one(const struct python_reader *reader, struct python_stack *stack)
{
    size_t calls = reader->cframes.count;
    if (!stack->is_cut && (calls > stack->count + 1 || stack->count > calls + 1))
        return false;
    if (!stack->is_cut && stack->count > calls)
        memmove(stack->frames, stack->frames + 1, --stack->count * sizeof *stack->frames);
    size_t first = stack->is_cut ? 0 : calls - stack->count;
    for (size_t i = 0; i < stack->count && first + i < calls; i++)
        stack->frames[i].native_address = reader->cframes.items[first + i];
    return true;
}

/* Returns the outermost frame, or 0 if the chain is broken. To tell which native frame runs which
 * Python frames, 3.11's C frames point to the innermost of theirs. Later versions have a frame on
 * the native stack itself after the outermost. */
static uint64_t follow_frames(struct python_reader *reader, struct python_stack *stack, uint64_t at,
                              uint64_t now_ns)
{
    const struct python_layout *layout = &reader->python.layout;
    const struct runtime *runtime = &reader->python.runtime;
    unsigned char frame[FRAME_HEAD_BYTES];
    size_t head_bytes = layout->minor == 10 ? FRAME_HEAD_BYTES : layout->frame_locals;
    size_t calls = 0, placed = 0;
    uint64_t outermost = 0;
    for (int step = 0; at && !stack->is_cut; step++, at = word_at(frame, layout->frame_previous)) {
        if (step == 3 * PYTHON_DEPTH_MAX || !runtime_read(runtime, at, frame, head_bytes))
            return 0;
        if (layout->frame_owner && frame[layout->frame_owner] >= FIRST_OWNER_ON_C_STACK) {
            while (placed < stack->count)
                stack->frames[placed++].native_address = at;
            continue;
        }
        while (layout->minor == 11 && calls < reader->cframes.count &&
               runtime_read_word(runtime, reader->cframes.items[calls] + layout->cframe_frame) ==
                   at)
            calls++;
        if (!add_frame(reader, stack, frame, now_ns))
            return 0;
        while (calls && placed < stack->count)
            stack->frames[placed++].native_address = reader->cframes.items[calls - 1];
        outermost = at;
    }
    if (layout->minor == 10)
        return place_one_to_one(reader, stack) ? outermost : 0;
    while (stack->is_cut && placed < stack->count)
        stack->frames[placed++].native_address = UINT64_MAX;
    return placed == stack->count ? outermost : 0;
}

/* Before 3.14 the kernel is not told the name. It is an attribute of the Thread object, which is
 * the first argument of the thread's outermost function. */
static void name_thread(struct python_reader *reader, struct python_thread *thread,
                        const struct python_stack *stack, uint64_t outermost, uint64_t now_ns)
{
    const struct python *python = &reader->python;
    const struct python_frame *frame = &stack->frames[stack->count - 1];
    if ((thread->named_ns && now_ns - thread->named_ns < RENAME_NS) ||
        !has_extension(reader->names.bytes + frame->name_at, "_bootstrap") ||
        strcmp(path_basename(reader->names.bytes + frame->file_at), "threading.py") != 0)
        return;
    thread->named_ns = now_ns;
    uint64_t self = runtime_read_word(&python->runtime, outermost + python->layout.frame_locals);
    char *name = python_string(python, python_attribute(python, self & ~UINT64_C(3), "_name"));
    snprintf(thread->name, sizeof thread->name, "%s", name ?: "");
    free(name);
}

/* A thread that runs in the interpreter has the GIL, so a collection under way is its own. */
static void read_interpreter(struct python_reader *reader, const struct still_thread *thread,
                             uint64_t interpreter, struct python_stack *stack)
{
    const struct python *python = &reader->python;
    const struct thread_call *call = thread->call;
    int32_t collecting = 0;
    if (call && call->number == SYS_futex)
        stack->waits_for_gil = python_is_gil(&reader->threads, python, thread->pid, interpreter,
                                             call->arguments[0], &stack->gil_holder);
    else if (!call)
        runtime_read(&python->runtime, interpreter + python->layout.interpreter_collecting,
                     &collecting, sizeof collecting);
    stack->is_collecting = collecting == 1;
    if (stack->gil_holder == thread->tid)
        stack->gil_holder = 0;
}

size_t python_reader_read(struct python_reader *reader, const struct still_thread *thread,
                          struct python_stack *stack)
{
    struct python *python = &reader->python;
    still_memory_begin(&reader->memory, thread);
    reader->number++;
    text_truncate(&reader->names, 0);
    *stack = (struct python_stack){0};
    if (!python->layout.minor && !python_layout_load(&python->layout, reader->facts.minor,
                                                     &python->runtime, reader->facts.py_runtime))
        return sizeof *stack;

    struct python_thread *known = python_thread_of(&reader->threads, thread->pid, thread->tid);
    unsigned char state[THREAD_STATE_BYTES];
    if (!read_thread_state(reader, known, state))
        return sizeof *stack;
    uint64_t now_ns = clock_now_ns();
    list_cframes(reader, state);
    uint64_t outermost = follow_frames(reader, stack, python_current_frame(python, state), now_ns);
    if (!outermost || !stack->count)
        return 0;
    name_thread(reader, known, stack, outermost, now_ns);
    memcpy(stack->thread_name, known->name, sizeof stack->thread_name);
    read_interpreter(reader, thread, word_at(state, PY_THREAD_INTERPRETER), stack);

    size_t names_bytes = MIN(reader->names.length, NAMES_BYTES_MAX);
    memcpy(stack->frames + stack->count, reader->names.bytes, names_bytes);
    return sizeof *stack + stack->count * sizeof *stack->frames + names_bytes;
}
