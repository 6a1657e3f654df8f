/* System calls as a stopped thread's registers show them, on x86-64 and on arm64. Part of
 * ptrace_stop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

enum {
    NO_CALL = -1,
    /* Results that only the kernel and a tracer ever see (include/linux/errno.h). */
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514, /* restart, unless a signal handler runs: then it is EINTR after all */
    ERESTART_RESTARTBLOCK = 516
};

/* On arm64, as a first argument: the call was one of ours. */
#define NO_ARGUMENT UINT64_C(0xffffc57c57c57c57)

struct system_call {
    long number;
    uint64_t arguments[6];
    long result; /* negative for an errno */
};

/* Whether the result is EINTR, or asks the kernel to restart the call. */
bool call_was_interrupted(long result);

/* False if the thread has been killed, or runs 32-bit code. */
bool registers_get(pid_t tid, struct user_regs_struct *registers);
bool registers_set(pid_t tid, const struct user_regs_struct *registers);

uint64_t registers_stack_pointer(const struct user_regs_struct *registers);
long registers_result(const struct user_regs_struct *registers);
void registers_put_result(struct user_regs_struct *registers, long result);

/* For a thread that has stopped on its way back to user mode: the call that it comes from. */
struct system_call registers_current_call(pid_t tid, const struct user_regs_struct *registers);
/* Steps back to the instruction of that call, so that the thread makes `call` when it resumes. */
void registers_aim_at_call(struct user_regs_struct *registers, const struct system_call *call);
/* Has a call that failed with EINTR begin again after we detach, unless a signal handler runs. */
void registers_restart_call(pid_t tid, const struct user_regs_struct *registers,
                            const struct system_call *call);
/* For a thread that has stopped at the entry of a call: has it make `call` instead. */
void registers_replace_call(pid_t tid, const struct system_call *call);
