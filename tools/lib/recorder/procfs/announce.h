/* Tells the dispatcher of threads and maps that the kernel does not report. Part of live.c.
 *
 * The kernel reports only changes. So what existed before the run, and whatever happened while
 * such reports were being lost, is read from /proc and announced in records of the same kind.
 */
#pragma once

#include "recorder/tasks.h"

/* Emits RECORD_COMM for each thread of `pid`, and RECORD_MAP for its code if that is wanted. */
void announce_process(struct tasks *tasks, pid_t pid, uint64_t time_ns);
/* See recorder_introduce. */
void announce_non_target(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time_ns);
/* An early sink, with the tasks as its context: announces a process that joins the target. */
void announce_newcomer(const struct record *record, void *context);
/* A sink, likewise: announces the whole target again after a gap in the records of tasks. */
void announce_after_gap(const struct record *record, void *context);
/* Forgets the threads that no longer exist, whether or not their end was reported. */
void announce_forget_ended(struct tasks *tasks);
