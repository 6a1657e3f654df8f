/* Setting a recorder up and taking it down. The run itself is in run_loop.c. */
#include "recorder/recorder.h"

#include "base/text.h"
#include "recorder/perf/ring_budget.h"
#include "recorder/perf/stream.h"
#include "recorder/procfs/procfs.h"
#include "recorder/procfs/tasks.h"
#include "recorder/recorder_state.h"
#include "recorder/target/process_state.h"

enum {
    ATTACH_TRIES = 5,
    TASK_RING_BYTES = 256 * 1024
};

struct recorder *recorder_new(const struct target_spec *spec, struct notes *notes)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->target.spec = spec;
    recorder->notes = notes;
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    recorder_close(recorder);
    vector_each (source, &recorder->sources)
        if ((*source)->operations->destroy)
            (*source)->operations->destroy(*source);
    vector_free(&recorder->sources);
    vector_free(&recorder->sinks);
    vector_free(&recorder->early_sinks);
    vector_free(&recorder->start_hooks);
    vector_free(&recorder->timers);
    vector_free(&recorder->watched);
    free(recorder);
}

void recorder_add_source(struct recorder *recorder, struct source *source)
{
    source->recorder = recorder;
    vector_push(&recorder->sources, source);
}

void recorder_add_sink(struct recorder *recorder, sink_function *sink, void *context)
{
    vector_push(&recorder->sinks, (struct sink){sink, context});
}

void recorder_add_early_sink(struct recorder *recorder, sink_function *sink, void *context)
{
    vector_push(&recorder->early_sinks, (struct sink){sink, context});
}

void recorder_on_start(struct recorder *recorder, void (*call)(void *context), void *context)
{
    vector_push(&recorder->start_hooks, (struct start_hook){call, context});
}

void recorder_add_timer(struct recorder *recorder, uint64_t period_ns, timer_function *timer,
                        void *context)
{
    vector_push(&recorder->timers,
                (struct timer){.call = timer, .context = context, .period_ns = period_ns});
}

void recorder_set_alarm(struct recorder *recorder, uint64_t due_ns, timer_function *timer,
                        void *context)
{
    recorder->alarm = (struct timer){.call = timer, .context = context, .due_ns = due_ns};
}

void recorder_relax(struct recorder *recorder)
{
    recorder->relaxed = true;
}

bool recorder_is_relaxed(const struct recorder *recorder)
{
    return recorder->relaxed;
}

void recorder_forget_ended(struct recorder *recorder)
{
    tasks_forget_ended(&recorder->tasks);
}

void recorder_follow_tasks(struct recorder *recorder, bool maps)
{
    recorder->tasks.wanted = true;
    recorder->tasks.newcomers = target_is_system_wide(recorder->target.spec);
    recorder->tasks.with_maps |= maps;
}

const char *recorder_thread_name(const struct recorder *recorder, int32_t tid)
{
    return tasks_name(&recorder->tasks, tid);
}

bool recorder_is_task_source(const struct recorder *recorder, const struct source *source)
{
    return source && source == recorder->tasks.source;
}

/* Put first, so that a thread is known by the time that its other records are read. */
static void add_task_source(struct recorder *recorder)
{
    struct perf_stream_options options = {
        .tasks = true, .maps = recorder->tasks.with_maps, .ring_bytes = TASK_RING_BYTES};
    recorder->tasks.polled = !target_uses_perf(recorder->target.spec);
    recorder->tasks.source = recorder->tasks.polled ? proc_tasks_add(recorder, options.maps)
                                                    : perf_stream_add(recorder, &options);
    for (size_t i = recorder->sources.count - 1; i > 0; i--)
        recorder->sources.items[i] = recorder->sources.items[i - 1];
    recorder->sources.items[0] = recorder->tasks.source;
}

static void close_sources(struct recorder *recorder)
{
    vector_each (source, &recorder->sources)
        if ((*source)->operations->close)
            (*source)->operations->close(*source);
    recorder->watched.count = 0;
}

static int open_sources(struct recorder *recorder, struct error *error)
{
    vector_each (source, &recorder->sources) {
        (*source)->lost = 0;
        if ((*source)->operations->open && (*source)->operations->open(*source, error) < 0)
            return -1;
    }
    return 0;
}

/* A thread that began while the events were being opened may or may not have inherited them.
 * Opening them on it could count it twice, and not doing so could miss it: so start over. */
static int attach(struct recorder *recorder, struct error *error)
{
    for (int tries = 1;; tries++) {
        if (open_sources(recorder, error) < 0)
            return -1;
        if (!target_list_threads(&recorder->target))
            return 0;
        if (tries == ATTACH_TRIES)
            break;
        close_sources(recorder);
        target_list_threads(&recorder->target);
    }
    notes_add(recorder->notes, "The process kept starting threads while cst attached; some that "
                               "began at that moment may not be watched.");
    return 0;
}

static void note_earlier_children(struct recorder *recorder)
{
    struct pid_list children = {0};
    struct text missing = {0};
    vector_each (pid, &recorder->target.spec->pids.ids)
        procfs_children(*pid, &children);
    vector_each (child, &children.ids) {
        bool watched = false;
        vector_each (pid, &recorder->target.processes.ids)
            watched |= *pid == *child;
        if (!watched && missing.length < 200)
            text_printf(&missing, "%s%d", missing.length ? "," : "", *child);
    }
    if (missing.length)
        notes_add(recorder->notes, "Not seen: children that were already running. Add -p %s.",
                  missing.bytes);
    text_free(&missing);
    vector_free(&children.ids);
}

static void share_locked_memory(struct recorder *recorder)
{
    bool any_rings = false;
    vector_each (source, &recorder->sources)
        any_rings |= (*source)->ring_bytes_wanted > 0;
    if (any_rings)
        ring_budget_share(recorder->sources.items, recorder->sources.count, ring_allowance());
}

int recorder_open(struct recorder *recorder, struct error *error)
{
    if (process_state_take() < 0)
        return error_errno(error, "cannot listen for signals");
    if (scopes_check_spare(error) < 0)
        return -1;
    if (recorder->tasks.wanted && !recorder->tasks.source)
        add_task_source(recorder);
    recorder->is_open = true;
    recorder->ending = (struct ending){0};
    vector_each (source, &recorder->sources)
        if ((*source)->operations->prepare && (*source)->operations->prepare(*source, error) < 0)
            return -1;
    if (target_hold(&recorder->target, error) < 0)
        return -1;
    note_earlier_children(recorder);
    share_locked_memory(recorder);
    return attach(recorder, error);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder->is_open)
        return;
    recorder->is_open = false;
    ending_wait_for_command(&recorder->ending, &recorder->target);
    target_close(&recorder->target);
    close_sources(recorder);
    order_free(&recorder->order);
    tasks_clear(&recorder->tasks);
}

void recorder_stop(struct recorder *recorder)
{
    recorder->stop_asked = true;
}

bool recorder_is_interrupted(const struct recorder *recorder)
{
    return recorder->ending.signal != 0;
}

const struct run *recorder_result(const struct recorder *recorder)
{
    return &recorder->run;
}

struct target *recorder_target(struct recorder *recorder)
{
    return &recorder->target;
}

struct notes *recorder_notes(struct recorder *recorder)
{
    return recorder->notes;
}

void recorder_emit(struct source *source, const struct record *record)
{
    struct record stamped = *record;
    stamped.source = source;
    if (record->kind == RECORD_LOST)
        source->lost += record->lost.count;
    order_push(&source->recorder->order, &stamped);
    tasks_observe_early(&source->recorder->tasks, &stamped);
    vector_each (sink, &source->recorder->early_sinks)
        sink->call(&stamped, sink->context);
}

size_t recorder_room_bytes(const struct recorder *recorder)
{
    return recorder->order.bytes < BACKLOG_BYTES ? BACKLOG_BYTES - recorder->order.bytes : 0;
}

void recorder_introduce(struct recorder *recorder, pid_t pid, pid_t tid, uint64_t time_ns)
{
    tasks_introduce(&recorder->tasks, pid, tid, time_ns);
}

void recorder_look_at(struct recorder *recorder, pid_t pid, uint64_t time_ns)
{
    if (recorder->tasks.polled)
        proc_tasks_look_at(recorder->tasks.source, pid, time_ns);
}

const struct thread_list *recorder_polled_threads(const struct recorder *recorder)
{
    static const struct thread_list none;
    return recorder->tasks.polled ? proc_tasks_threads(recorder->tasks.source) : &none;
}

uint64_t recorder_delivered_ns(const struct recorder *recorder)
{
    return recorder->order.latest_ns;
}

void recorder_watch_fd(struct source *source, int fd)
{
    vector_push(&source->recorder->watched, (struct pollfd){.fd = fd, .events = POLLIN});
}
