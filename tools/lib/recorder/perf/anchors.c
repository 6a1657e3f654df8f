#include "recorder/perf/anchors.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/perf.h"

struct anchor {
    struct fd_list events;
    uint64_t since_ns;
};

/* Samples of an inherited event's value have to be each thread's own, so the kernel does not swap
 * the events of a thread that has this one. Older kernels refuse it. */
static int forbid_swapping(pid_t tid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
                                   .disabled = true,
                                   .inherit = true};
    return perf_open(&attr, tid, -1, -1, 0);
}

static void note_doubt(const struct probe_anchors *anchors)
{
    notes_add(recorder_notes(anchors->recorder),
              "Probe hits may be missing. Before Linux 6.12 a new process can lose its probes if a "
              "thread or child of it ends before cst has seen it start.");
}

static void anchor_process(struct probe_anchors *anchors, pid_t pid)
{
    struct anchor *anchor = idmap_ensure(&anchors->processes, pid, sizeof *anchor);
    fd_list_close(&anchor->events);
    vector_each (id, &anchors->tracepoints) {
        struct perf_event_attr attr = {
            .type = PERF_TYPE_TRACEPOINT, .config = *id, .disabled = true};
        int fd = perf_open(&attr, pid, -1, -1, 0);
        if (fd >= 0)
            vector_push(&anchor->events.fds, fd);
        else if (errno != ESRCH)
            note_doubt(anchors);
    }
    anchor->since_ns = clock_now_ns();
}

static void free_anchor(void *anchor)
{
    if (anchor)
        fd_list_close(&((struct anchor *)anchor)->events);
    free(anchor);
}

static void anchor_newborn(const struct record *record, void *context)
{
    if (record->kind == RECORD_FORK && record->pid == record->tid)
        anchor_process(context, record->pid);
}

static uint64_t anchored_ns(const struct probe_anchors *anchors, pid_t pid)
{
    const struct anchor *anchor = idmap_get(&anchors->processes, pid);
    return anchor ? anchor->since_ns : 0;
}

static void expose(struct probe_anchors *anchors, pid_t tid, uint64_t until_ns)
{
    uint64_t *exposed_ns = idmap_ensure(&anchors->exposed, tid, sizeof *exposed_ns);
    *exposed_ns = MAX(*exposed_ns, until_ns);
}

/* A thread that starts another before its process has an anchor may swap events with it. */
static void check_order(const struct record *record, void *context)
{
    struct probe_anchors *anchors = context;
    if (record->kind == RECORD_FORK &&
        record->time_ns < anchored_ns(anchors, record->fork.parent_pid)) {
        expose(anchors, record->tid, anchored_ns(anchors, record->fork.parent_pid));
        expose(anchors, record->fork.parent_tid, anchored_ns(anchors, record->pid));
    } else if (record->kind == RECORD_EXIT) {
        uint64_t *exposed_ns = idmap_remove(&anchors->exposed, record->tid);
        if (exposed_ns && record->time_ns < *exposed_ns)
            note_doubt(anchors);
        free(exposed_ns);
        if (record->pid == record->tid)
            free_anchor(idmap_remove(&anchors->processes, record->pid));
    }
}

void probe_anchors_attach(struct probe_anchors *anchors, struct recorder *recorder)
{
    int fd = forbid_swapping(0);
    if (fd >= 0) {
        close(fd);
        return;
    }
    anchors->recorder = recorder;
    recorder_follow_tasks(recorder, true); /* with maps, each record wakes cst at once */
    recorder_add_early_sink(recorder, anchor_newborn, anchors);
    recorder_add_sink(recorder, check_order, anchors);
}

void probe_anchors_place(struct probe_anchors *anchors, const struct pid_list *processes,
                         const struct scope_list *scopes, struct fd_list *opened)
{
    if (anchors->recorder) {
        probe_anchors_close(anchors);
        vector_each (pid, &processes->ids)
            anchor_process(anchors, *pid);
        return;
    }
    vector_each (scope, &scopes->scopes) {
        int fd = scope->cpu == scopes->scopes.items->cpu ? forbid_swapping(scope->pid) : -1;
        if (fd >= 0)
            vector_push(&opened->fds, fd);
    }
}

void probe_anchors_close(struct probe_anchors *anchors)
{
    idmap_free(&anchors->processes, free_anchor);
    idmap_free(&anchors->exposed, free);
}
