/* The helper process that does all of cst's ptrace.
 *
 *     cst ---- requests ----> ptrace-helper ---- attaches for a moment ----> a thread
 *         <--- shared memory ---
 *
 * It is a process apart, so that a thread is never left stopped or halfway through a call, whatever
 * becomes of cst. It has a session of its own and blocks every signal, so Ctrl-C, Ctrl-Z and
 * signals to cst's process group pass it by. It never waits for cst while it holds a thread. Each
 * stop has a thread of the helper to itself, so a slow one holds up no other. When cst is gone, it
 * finishes the stops that it has begun, and exits.
 *
 * Yama lets a process trace only its descendants. So the helper is the one that starts a command.
 *
 * If the helper itself gets SIGKILL, the kernel lets its tracees go, sampling ends, and cst adopts
 * the command. Only a thread that it holds just then can be affected: its call stays cut short, or
 * if it was running a call of ours, returns a wrong result with our arguments in its registers.
 * SIGSTOP keeps such a thread until SIGCONT.
 */
#pragma once

#include <stdbool.h>

#include "recorder/ptrace/stop.h"

/* All zeroes is one that is not wanted. */
struct ptrace_helper {
    bool wanted;
    pid_t pid;
    int fd;
};

enum child_news {
    NO_CHILD_ENDED,
    CHILD_ENDED,
    CHILDREN_HIDDEN, /* ask again shortly */
};

/* What the helper does as the parent of a command. */
struct helper_as_parent {
    pid_t (*fork_command)(void *context);
    /* Waits for one child that has ended, if there is one, and tells cst through `cst_fd`. */
    enum child_news (*report_death)(int cst_fd);
    void *context;
};

struct ptrace_stops {
    struct ptrace_stop *items;
    size_t count, mapped_bytes;
};

/* Makes room for `count` stops at a time, in memory that a helper which starts later will share. */
int ptrace_stops_make(struct ptrace_stops *stops, size_t count, size_t stack_bytes);
void ptrace_stops_free(struct ptrace_stops *stops);

/* `parent` may be NULL. Returns the command's pid, 0 if there is none, or -1 with errno set. */
pid_t ptrace_helper_start(struct ptrace_helper *helper, const struct helper_as_parent *parent);
/* For a `stop` that is STOP_OVER. Does not wait: watch its stage. */
void ptrace_helper_ask(const struct ptrace_helper *helper, struct ptrace_stop *stop, pid_t pid,
                       pid_t tid);
bool ptrace_helper_is_gone(const struct ptrace_helper *helper);
/* Waits a little for it to exit. It stays for as long as a call that it is finishing blocks. */
void ptrace_helper_end(struct ptrace_helper *helper);
