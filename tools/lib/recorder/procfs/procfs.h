/* What /proc says about a running process. Each call is a snapshot, and the process may be gone. */
#pragma once

#include "core/record.h"
#include "recorder/target/target.h"

/* From /proc/PID/stat, or one thread's /proc/PID/task/TID/stat. */
struct task_stat {
    char name[COMM_SIZE];
    char state; /* R running or runnable, S sleeping, D waiting for a device, Z ended, ... */
    pid_t parent;
    int cpu; /* on which it last ran */
    uint64_t threads;
    uint64_t user_ns, system_ns;                   /* in steps of a clock tick, usually 10 ms */
    uint64_t children_user_ns, children_system_ns; /* of those it has waited for */
    uint64_t minor_faults, major_faults, children_minor_faults, children_major_faults;
    uint64_t start_boot_ns; /* on CLOCK_BOOTTIME, rounded down to a tick */
    uint64_t mapped_bytes;
    /* Where its code and stack were put: changes with an exec, and is 0 during one. */
    uint64_t image;
};

#define PTRACE_HELPER_NAME "ptrace-helper"

/* With `tid` 0, the whole process. A thread that cst has stopped for a sample counts as running. */
bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *stat);
/* From a thread's schedstat. The running time is brought up to date at each switch and tick. */
struct task_schedule {
    uint64_t running_ns, queued_ns, time_slices;
};

bool procfs_schedule(pid_t pid, pid_t tid, struct task_schedule *schedule);

enum {
    PROCFS_LINE_BYTES = 128
};

/* For a file of a thread that is read often, since to open it costs more than to read it. `*fd`
 * begins as -1, and keeps the file open while descriptors are plenty. The caller closes it. */
bool procfs_read_again(pid_t pid, pid_t tid, const char *name, int *fd,
                       char line[PROCFS_LINE_BYTES]);
bool procfs_schedule_again(pid_t pid, pid_t tid, int *fd, struct task_schedule *schedule);

/* The id that the kernel gave out last, to any thread or process; 0 if it does not say.
 * `*fd` begins as -1, and keeps the file open for the next call. The caller closes it. */
pid_t procfs_newest_id(int *fd);
/* Whether no thread or process has this id. */
bool procfs_is_gone(pid_t tid);
/* Whether all its threads have ended, even if it has not yet been waited for. */
bool procfs_has_ended(pid_t pid);
/* The process that traces a thread, or 0. Its name goes into `name`. */
pid_t procfs_tracer(pid_t tid, char name[COMM_SIZE]);
/* The process that a thread belongs to, or 0 if it is gone. */
pid_t procfs_process_of(pid_t tid);
/* Appends the ids of the threads of `pid`. */
void procfs_threads(pid_t pid, struct pid_list *threads);
/* Appends the ids of its children, where the kernel lists them. */
void procfs_children(pid_t pid, struct pid_list *children);
/* Likewise for the children of one thread. The first thread has those that were adopted. */
void procfs_thread_children(pid_t pid, pid_t tid, struct pid_list *children);
/* Calls `found` with a RECORD_MAP for each executable mapping. Returns false if they are hidden. */
bool procfs_maps(pid_t pid, void (*found)(struct record *map, void *context), void *context);
