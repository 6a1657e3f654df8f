/* Stops running threads for a moment each: attach, interrupt, read, detach.
 *
 * A thread stops only when it next leaves the kernel, which one that is waiting for a CPU or a disk
 * does late. So asking and collecting are separate steps. Between its moments a thread is not
 * traced at all, and if cst dies during one, the kernel lets the thread go.
 *
 * The kernel ties a tracee to one thread of the tracer. Make every call on a thread that was begun
 * by thread_start and does nothing slow; its end releases those that have not yet stopped.
 */
#pragma once

#include "recorder/ptrace_stopped.h"

struct tracer;

/* Called once the thread is running again. What it is given is valid only during the call. */
typedef void stack_function(const struct stopped_thread *thread, void *context);

/* NULL, with errno set, on failure. */
struct tracer *tracer_new(size_t stack_bytes, stack_function *take, void *context);
void tracer_free(struct tracer *tracer);

/* Returns 0, or an errno: EBUSY if it has been asked already or too many have, ESRCH, EPERM. */
int tracer_ask(struct tracer *tracer, pid_t pid, pid_t tid);
/* Reads and releases threads as they stop, until none is left to wait for or the time has come. */
void tracer_collect(struct tracer *tracer, uint64_t until_ns);
