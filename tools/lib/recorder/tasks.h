/* The target's threads and their names, kept up to date from the records. Part of the recorder.
 *
 * The kernel reports only changes. So what existed before the run, and whatever happened while
 * such reports were being lost, is read from /proc and announced in records of the same kind.
 */
#pragma once

#include "base/idmap.h"
#include "recorder/recorder.h"

struct tasks {
    bool wanted, with_maps;
    bool polled;    /* the source is proc_tasks, which announces everything itself */
    bool newcomers; /* threads may join the target without a fork */
    struct source *source;
    struct idmap threads;
    struct idmap members; /* a set: the target's threads, by the records read so far */
    bool introducing;
    uint64_t next_sweep_ns;
};

/* Emits RECORD_COMM for each thread of `pid`, and RECORD_MAP for its code if that is wanted. */
void tasks_announce(struct tasks *tasks, pid_t pid, uint64_t time_ns);
/* See recorder_introduce. */
void tasks_introduce(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time_ns);
/* Call with each record as it is read. */
void tasks_observe_early(struct tasks *tasks, const struct record *record);
/* Call with each record in time order, before any sink sees it. */
void tasks_observe(struct tasks *tasks, const struct record *record);
const char *tasks_name(const struct tasks *tasks, int32_t tid);
/* Forgets the threads that no longer exist, whether or not their end was reported. */
void tasks_forget_ended(struct tasks *tasks);
void tasks_clear(struct tasks *tasks);
