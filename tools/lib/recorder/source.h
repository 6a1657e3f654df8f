/* A source: the part of a run that touches the target, and turns what it sees into records.
 *
 * A source's own struct begins with a `struct source`. The recorder calls its operations in the
 * order below. Any of them may be NULL. All but `destroy` come again if the recorder is reopened.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct recorder;
struct source;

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

struct source {
    const struct source_operations *operations;
    const char *name;          /* how results name it: "perf_event", "marks" */
    struct recorder *recorder; /* set by recorder_add_source */
    uint64_t drain_period_ns;  /* if not 0, drain at least this often; may change during a run */
    bool sees_strangers;       /* its records may be of threads outside the target */
    size_t ring_bytes_wanted;  /* of locked memory for each CPU, if it has rings */
    size_t ring_bytes;         /* what the recorder grants before it is opened */
    uint64_t lost;             /* the sum of its RECORD_LOST counts; the recorder keeps it */
};
