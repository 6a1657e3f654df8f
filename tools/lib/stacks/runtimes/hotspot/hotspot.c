#include "stacks/runtimes/hotspot/hotspot.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/process/proc.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/runtimes/hotspot/threads.h"
#include "stacks/unwind/unwinder.h"

enum {
    FRAMES_MAX = 16384,
    THREADS_KEPT_MAX = 1 << 14,
    NAME_LASTS_NS = 500 * 1000 * 1000,
    NO_NAME_LASTS_NS = 5 * 1000 * 1000,
    RETRY_NS = 100 * 1000 * 1000,
    COMPARED_BYTES = 1024
};

/* The frame that a place was given. The stack table may have been emptied since. */
struct place_frame {
    frame_id id;
    struct frame frame;
};

struct known_thread {
    int32_t inner_tid; /* in the JVM's PID namespace */
    uint64_t named_ns;
    char name[THREAD_NAME_SIZE];
};

struct hotspot {
    bool is_known, is_refused; /* neither, while it may be starting up */
    uint64_t tried_ns;
    struct vm vm;
    struct methods methods;
    struct code_cache code;
    struct java_threads threads;
    struct java_frame frame; /* kept for its memory */
    VECTOR(struct place_frame) frame_by_place;
    struct idmap known_threads; /* by tid */
    uint64_t refreshed_ns;
};

static bool is_in(const struct elf_file *file)
{
    return file_exports(file, "gHotSpotVMStructs");
}

void hotspot_open_with(struct runtime *runtime, const struct jvm_layout *layout)
{
    struct hotspot *jvm = runtime->state = xcalloc(1, sizeof *jvm);
    jvm->vm.runtime = runtime;
    jvm->methods.vm = jvm->threads.objects.vm = &jvm->vm;
    jvm->code.methods = &jvm->methods;
    jvm->is_known = layout != NULL;
    if (layout)
        jvm->vm.layout = *layout;
}

static bool read_layout(UNUSED const struct runtime *runtime, UNUSED struct jvm_layout *layout)
{
#if defined(__x86_64__)
    return jvm_layout_read(layout, runtime, runtime_symbol);
#else
    return false;
#endif
}

static bool open_jvm(struct runtime *runtime)
{
    struct jvm_layout layout;
    hotspot_open_with(runtime, read_layout(runtime, &layout) ? &layout : NULL);
    return true;
}

static void note_refusal(const struct runtime *runtime, uint64_t version)
{
    const char *remedy = "For a perf map, run it with -XX:+PreserveFramePointer "
                         "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.";
    if (!runtime_read_word(runtime, runtime->bias))
        notes_add(runtime->notes,
                  "Not seen: the Java methods of a JVM that ended before cst could read them.");
    else if (version)
        notes_add(runtime->notes,
                  "Not seen: Java methods, since cst does not know this build of JDK %u. It reads "
                  "OpenJDK 17, 21 and 25. %s",
                  (unsigned)version, remedy);
    else
        notes_add(runtime->notes,
                  "Not seen: Java methods. cst reads OpenJDK 17, 21 and 25 on x86-64. %s", remedy);
}

/* The tables are filled in some time after libjvm is mapped. Once generated code runs, they are
 * complete. An address in no known mapping may be such code, or only a wrong turn of the walk. */
static void try_again(const struct runtime *runtime, const struct walk *walk, uint64_t pc)
{
    struct hotspot *jvm = runtime->state;
    const struct mapping *mapping = address_space_find(walk->space, pc);
    if (mapping ? mapping->binary->kind != MODULE_JIT : walk->time_ns < jvm->tried_ns + RETRY_NS)
        return;
    jvm->tried_ns = walk->time_ns;
    jvm->is_known = read_layout(runtime, &jvm->vm.layout);
    jvm->is_refused = !jvm->is_known && mapping;
    if (jvm->is_refused)
        note_refusal(runtime, jvm->vm.layout.version);
}

static void forget_code(struct hotspot *jvm)
{
    code_cache_free(&jvm->code);
    methods_free(&jvm->methods);
    vector_free(&jvm->frame_by_place);
}

static void close_jvm(struct runtime *runtime)
{
    struct hotspot *jvm = runtime->state;
    forget_code(jvm);
    java_threads_free(&jvm->threads);
    idmap_free(&jvm->known_threads, free);
    vector_free(&jvm->frame.places);
    free(jvm);
}

/* Stacks come in batches, and one look at what may have changed serves for all of a batch. */
static void begin_stack(struct hotspot *jvm, uint64_t taken_ns)
{
    uint64_t now_ns = clock_now_ns();
    if (taken_ns > jvm->refreshed_ns) {
        jvm->refreshed_ns = now_ns;
        if (jvm->methods.bytes > JAVA_KEPT_BYTES_MAX)
            forget_code(jvm);
        methods_refresh(&jvm->methods);
    }
    code_cache_begin(&jvm->code, taken_ns, now_ns);
}

/* A Java stack is deep and its names are long, so each place is looked up by name only once. */
static void add_place(const struct runtime *runtime, struct walk *walk, place_id id)
{
    struct hotspot *jvm = runtime->state;
    const struct java_place *place = methods_place_at(&jvm->methods, id);
    struct place_frame *known = vector_at(&jvm->frame_by_place, id);
    if (known->frame.offset && known->id < intern_count(&walk->table->frames) &&
        memcmp(stack_table_frame(walk->table, known->id), &known->frame, sizeof known->frame) ==
            0) {
        vector_push(&walk->frames, (struct walked_frame){.id = known->id, .is_language = true});
    } else {
        runtime_add_call(runtime, walk,
                         &(struct runtime_call){place->function, place->file, place->line,
                                                .is_library = place->role != PLACE_OWN});
        known->id = walk->frames.items[walk->frames.count - 1].id;
        known->frame = *stack_table_frame(walk->table, known->id);
    }
    walk->frames.items[walk->frames.count - 1].hidden = place->role == PLACE_PLUMBING;
}

static bool step(struct runtime *runtime, struct walk *walk, struct registers *registers,
                 bool interrupted, enum unwind_end *end)
{
    struct hotspot *jvm = runtime->state;
    bool was_known = jvm->is_known;
    if (!was_known && !jvm->is_refused)
        try_again(runtime, walk, registers->value[REGISTER_PC]);
    if (!jvm->is_known)
        return false;
    if (!walk->frames.count || !was_known)
        begin_stack(jvm, walk->time_ns);
    if (!code_cache_contains(&jvm->code, registers->value[REGISTER_PC]))
        return false;
    *end = java_step(&jvm->code, walk->space, &walk->copy, registers, interrupted, &jvm->frame);
    vector_each (place, &jvm->frame.places)
        add_place(runtime, walk, *place);
    if (jvm->frame.is_unread)
        runtime_add_unread(runtime, walk);
    if (walk->frames.count > FRAMES_MAX)
        *end = UNWIND_OUT_OF_COPY;
    return true;
}

static bool has_java_frame(const struct walk *walk)
{
    vector_each (frame, &walk->frames)
        if (frame->is_language)
            return true;
    return false;
}

/* A program may rename a thread at any time. A thread that has ended keeps its last name. The main
 * thread gets its first name only after the JVM has started up, on that same thread. */
static const struct known_thread *look_at_thread(const struct runtime *runtime,
                                                 const struct walk *walk)
{
    struct hotspot *jvm = runtime->state;
    if (jvm->known_threads.count > THREADS_KEPT_MAX)
        idmap_free(&jvm->known_threads, free);
    struct known_thread *thread = idmap_ensure(&jvm->known_threads, walk->tid, sizeof *thread);
    uint64_t lasts_ns = !*thread->name && has_java_frame(walk) ? NO_NAME_LASTS_NS : NAME_LASTS_NS;
    if (thread->named_ns && walk->time_ns < thread->named_ns + lasts_ns)
        return thread;
    char name[THREAD_NAME_SIZE];
    thread->named_ns = walk->time_ns;
    thread->inner_tid = proc_inner_tid(runtime->pid, walk->tid) ?: walk->tid;
    java_thread_name(&jvm->threads, thread->inner_tid, walk->tid, name, sizeof name);
    if (*name)
        memcpy(thread->name, name, sizeof name);
    return thread;
}

static int32_t outer_tid(const struct runtime *runtime, int32_t inner_tid)
{
    if (!inner_tid || proc_inner_tid(runtime->pid, inner_tid) == inner_tid)
        return inner_tid;
    struct proc_numbers tids = proc_list("/proc/%d/task", runtime->pid);
    int32_t found = 0;
    vector_each (tid, &tids.numbers)
        if (!found && proc_inner_tid(runtime->pid, *tid) == inner_tid)
            found = *tid;
    vector_free(&tids.numbers);
    return found;
}

/* Whether the top of the thread's stack is still as it was copied. */
static bool is_still_asleep(const struct runtime *runtime, const struct stack_copy *copy)
{
    unsigned char bytes[COMPARED_BYTES];
    size_t size = MIN(copy->size, sizeof bytes);
    return size && runtime_read(runtime, copy->address, bytes, size) &&
           memcmp(bytes, copy->bytes, size) == 0;
}

static void finish(struct runtime *runtime, struct walk *walk)
{
    struct hotspot *jvm = runtime->state;
    if (!jvm->is_known)
        return;
    runtime_hide_callers(runtime, walk);
    const struct known_thread *thread = look_at_thread(runtime, walk);
    memcpy(walk->thread_name, thread->name, sizeof walk->thread_name);
    if (!walk->call || !has_java_frame(walk))
        return;
    struct java_lock lock = java_thread_lock(&jvm->threads, thread->inner_tid);
    if (lock.name && is_still_asleep(runtime, &walk->copy))
        walk->lock = (struct runtime_lock){lock.name, outer_tid(runtime, lock.holder_tid)};
}

const struct runtime_kind hotspot_runtime = {.name = "HotSpot",
                                             .language = "Java",
                                             .is_in = is_in,
                                             .open = open_jvm,
                                             .close = close_jvm,
                                             .step = step,
                                             .finish = finish};
