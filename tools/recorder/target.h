/* The target: what a run watches. It is a command that cst starts, or processes that exist.
 *
 * A command is forked and then held before exec, so that its events are open before its first
 * instruction. If cst dies while holding it, it exits without running.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/memory.h"

struct pid_list {
    VECTOR(pid_t) ids;
};

/* What the user asked to watch. */
struct target_spec {
    char **argv;          /* the command, or NULL */
    struct pid_list pids; /* -p */
    uint64_t duration_ns; /* -d, or 0 */
};

/* The arguments of perf_event_open that select one part of the target. */
struct scope {
    pid_t pid;
    int cpu;
    unsigned long flags;
};

struct scope_list {
    VECTOR(struct scope) scopes;
    bool inherit;        /* new threads and children get the events too */
    bool enable_on_exec; /* the kernel turns the events on; otherwise a source's start does */
};

struct target {
    const struct target_spec *spec;
    struct pid_list processes; /* the command, or those of -p */
    struct pid_list threads;   /* theirs, when they were last listed */
    pid_t child;               /* the command, or 0 */
    bool child_ended;
    int wait_status;     /* once it has ended */
    struct rusage usage; /* likewise: its own, and that of the children it waited for */

    VECTOR(int) end_fds; /* with -p, for each process: readable once it has ended, or -1 */

    int release_fd, failure_fd;
    VECTOR(int) shared_fds;
    VECTOR(char *) shared_variables;
};

/* Before target_hold: lets the command inherit `fd`, whose number it finds in `variable`. */
void target_share_fd(struct target *target, int fd, const char *variable);

/* Forks the command and holds it, or checks that the processes exist. */
int target_hold(struct target *target, struct error *error);
/* Lets the command run. Fails if exec does. */
int target_release(struct target *target, struct error *error);
/* Lists the threads again. Returns whether there are new ones. */
bool target_list_threads(struct target *target);
/* Whether the command, or every process of -p, has ended. Does not block. */
bool target_has_ended(struct target *target);
/* Asks a command that still runs to end, waits briefly for it, and releases the rest. */
void target_close(struct target *target);

/* Where to open events. A ring buffer belongs to one CPU, so sources that have one ask for
 * `each_cpu`. The caller frees list.scopes. */
struct scope_list target_scopes(const struct target *target, bool each_cpu);
