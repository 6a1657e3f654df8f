/* A thread that we are attached to: its stops, and making it run a system call. Part of
 * ptrace_stop.
 *
 * The kernel ties a tracee to one thread of the tracer, so make every call on the same thread.
 */
#pragma once

#include "recorder/ptrace/registers.h"

enum tracee_state {
    TRACEE_HELD,        /* stopped by us alone */
    TRACEE_SIGNALLED,   /* a real signal, or job control, is waiting for it: let it go */
    TRACEE_NEW_PROGRAM, /* it has just made an exec */
    TRACEE_ENDING,
    TRACEE_GONE, /* it has ended, or we have detached */
};

struct tracee {
    pid_t pid, tid;
    enum tracee_state state;
    int signal; /* that it was about to get, and gets when we detach */
    /* The program's own. They are put back after each call that we make it run. */
    struct user_regs_struct registers;
};

enum {
    SCRATCH_BYTES = 96 /* little, since Go's stacks have only a few hundred bytes to spare */
};

/* Attaches, and waits for the thread to stop. Returns 0, or an errno if it could not attach. */
int tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid);
void tracee_detach(struct tracee *tracee);

/* The call from which it was returning. Its number is NO_CALL if there was none. */
struct system_call tracee_current_call(const struct tracee *tracee);
/* For a tracee that was in a call: runs another from the same instruction, and returns its result.
 * That is -EINTR if a real signal came first, or the tracee is no longer held. */
long tracee_run(struct tracee *tracee, const struct system_call *call);
/* What the program's own call is to return. */
void tracee_set_result(struct tracee *tracee, long result);
/* Takes back a signal that a call of ours has raised. */
void tracee_drop_signal(struct tracee *tracee, int number);
/* Lets it run until it enters a system call. False if something else came first. */
bool tracee_run_to_call(struct tracee *tracee);
/* Lets the program go on to the exit of its next call, which then is the tracee's own. */
bool tracee_run_through_call(struct tracee *tracee);
/* Whether it can make calls that the program never makes. Under a seccomp filter that we do not
 * share, one of those could kill it. */
bool tracee_may_make_any_call(const struct tracee *tracee);

/* The address of SCRATCH_BYTES just beyond its stack, where a signal's frame would go. */
uint64_t tracee_scratch(const struct tracee *tracee);
bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size);
