/* A source: the part of a run that touches the target, and turns what it sees into records.
 *
 * To add one, write a struct that begins with a `struct source`, and a function NAME_add that fills
 * it in and calls recorder_add_source. Its `drain` passes records (core/record.h) to recorder_emit.
 * The model that wants them calls NAME_add, and its sink knows them by `record->source`. There is
 * no list of sources to extend. procfs/switches.c is a short example.
 *
 * The live driver calls the operations in the order below. Any of them may be NULL. All but
 * `destroy` come again if the recorder is reopened.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/memory.h"
#include "core/record.h"

struct recorder;

struct source_operations {
    /* Before the command is forked: the time for target_share_fd. */
    int (*prepare)(struct source *source, struct error *error);
    /* The target exists, and a command is being held. */
    int (*open)(struct source *source, struct error *error);
    /* Measuring begins. A command is released right after. */
    int (*start)(struct source *source, struct error *error);
    /* Pass to recorder_emit, in any order, all that has happened so far. */
    void (*drain)(struct source *source);
    /* For sampling in windows: takes no samples until it is called again with false. A thread that
     * was part of the way to its next sample carries on from there. */
    void (*pause)(struct source *source, bool paused);
    /* Measuring ends. Emit what is left, losses included. */
    void (*stop)(struct source *source);
    /* Undoes `open`, even one that failed halfway or never came. With -p, `open` and `close` are
     * repeated if the target starts a thread while its events are being opened. */
    void (*close)(struct source *source);
    void (*destroy)(struct source *source);
};

/* A driver that has its records already finds by this which source they belong to. */
enum source_role {
    ROLE_OTHER,
    ROLE_SWITCHES,       /* RECORD_SWITCH */
    ROLE_OFFCPU_SAMPLES, /* RECORD_SNAPSHOT, RECORD_WAKE, RECORD_OTHER_END and RECORD_CLIENTS */
    ROLE_MARKS,          /* RECORD_MARK */
};

struct source {
    const struct source_operations *operations;
    const char *name; /* how results name it: "perf_event", "marks" */
    enum source_role role;
    struct recorder *recorder; /* set by recorder_add_source */
    struct source *substitute; /* or NULL: another source, which at times does its work */
    bool suspended;            /* see recorder_suspend */
    bool polls_tasks;          /* so a fork or an exec that it reports is dated only roughly */
    uint64_t drain_period_ns;  /* if not 0, drain at least this often; may change during a run */
    bool stops_first;          /* its totals would grow while the others empty their rings */
    bool samples_densely;      /* it copies a running thread's stack at least every 3 ms */
    bool sees_non_targets;     /* its records may be of threads outside the target */
    size_t ring_bytes_wanted;  /* of locked memory for each CPU, if it has rings */
    size_t ring_bytes;         /* what the recorder grants before it is opened */
    uint64_t lost;             /* the sum of its RECORD_LOST counts; the recorder keeps it */
};

struct thread_id {
    pid_t pid, tid;
};

struct thread_list {
    VECTOR(struct thread_id) ids;
};

/* The recorder owns the source from here on. */
void recorder_add_source(struct recorder *recorder, struct source *source);
/* The record is copied, and delivered once no earlier one can still arrive. */
void recorder_emit(struct source *source, const struct record *record);
/* How much more may be queued. A source that can hold more than that counts the rest as lost. */
size_t recorder_room_bytes(const struct recorder *recorder);
/* For a source that dates a record back: one from before this time would come out of order. */
uint64_t recorder_delivered_ns(const struct recorder *recorder);

/* These need the live driver, which is the only one that calls a source's operations. */

/* A record at `time_ns` is about a thread that may not be the target's. If it is not,
 * its name and maps are announced for just that moment. */
void recorder_introduce(struct recorder *recorder, pid_t pid, pid_t tid, uint64_t time_ns);
/* Call before emitting a stack of `pid` that was taken at `time_ns`. While
 * tasks are polled nothing reports an exec or a dlopen, so this reads the maps if they may be
 * stale. */
void recorder_refresh_maps(struct recorder *recorder, pid_t pid, uint64_t time_ns);
/* Without perf_event: the threads that were alive a few milliseconds ago. Needs
 * recorder_follow_tasks, and is valid until the next drain. A held command is not among them. */
const struct thread_list *recorder_polled_threads(const struct recorder *recorder);
/* Whether the target's threads and maps are being polled just now, and not reported by the kernel.
 */
bool recorder_polls_tasks(const struct recorder *recorder);
/* From another source's drain: stops and closes a source, which is then left out of the run. */
void recorder_suspend(struct source *source);
/* Undo that in two steps: the first opens it on the target's `threads`, and the second starts it.
 */
int recorder_reopen(struct source *source, struct error *error);
void recorder_resume(struct source *source);
/* Has the source drained when `fd` becomes readable. Closing the descriptor undoes this. */
void recorder_watch_fd(struct source *source, int fd);
