/* Single uses of ptrace: one stack of one running thread, and the reason for a refusal. */
#pragma once

#include "base/error.h"
#include "recorder/snapshot.h"

/* Stops the thread for a moment, and fills in `stack`, which then points into `space`. Call it only
 * for a thread that is running or runnable. Returns 0, or an errno: ETIMEDOUT if it did not get a
 * CPU in time, ESRCH if it is gone, EPERM if it may not be traced or is being sampled just now. */
int ptrace_take_stack(pid_t pid, pid_t tid, uint64_t timeout_ns, struct snapshot_space *space,
                      struct raw_stack *stack);

/* Finds out, without stopping it, whether the process can be traced. If not, the error says why
 * and what to do. One that has ended is no error. */
int ptrace_check(pid_t pid, struct error *error);
/* After EPERM: -1 with the reason, or 0 if that was a passing one, such as the thread's end. */
int ptrace_explain_refusal(pid_t pid, pid_t tid, struct error *error);
