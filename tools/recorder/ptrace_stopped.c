#include "recorder/ptrace_stopped.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "recorder/procfs.h"

static enum call_fate fate_of_completed(long number)
{
    return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_restart_syscall
               ? FATE_SLEPT
               : FATE_COMPLETED;
}

#if defined(__x86_64__)

/* Results that only the kernel and a tracer ever see (include/linux/errno.h). */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514, /* restart, unless a signal handler runs: then it is EINTR after all */
    ERESTART_RESTARTBLOCK = 516
};

static enum call_fate mend_call(pid_t tid, struct user_regs_struct *user)
{
    long number = (long)user->orig_rax, result = (long)user->rax;
    if (number < 0)
        return FATE_NO_CALL;
    if (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK)
        return FATE_RESTARTED;
    if ((number == SYS_write || number == SYS_sendto) && result > 0 && user->rax < user->rdx)
        return FATE_SHORT_WRITE;
    if (result != -EINTR)
        return fate_of_completed(number);
    if (number == SYS_close) /* the descriptor is gone, and its number may be in use again */
        return FATE_FAILED;
    user->rax = (unsigned long long)-ERESTARTNOHAND;
    return ptrace(PTRACE_SETREGS, tid, NULL, user) == 0 ? FATE_RESTARTED : FATE_FAILED;
}

#else

static bool is_system_call(pid_t tid, uint64_t address)
{
    const uint32_t svc_0 = 0xd4000001;
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) == svc_0;
}

/* The kernel has already wound a restarting call back to its instruction. One that failed cannot
 * be repeated: its result has overwritten its first argument, and ptrace shows no copy of that. */
static enum call_fate mend_call(pid_t tid, struct user_regs_struct *user)
{
    long number = (long)user->regs[8], result = (long)user->regs[0];
    if (!is_system_call(tid, user->pc - 4))
        return is_system_call(tid, user->pc) ? FATE_RESTARTED : FATE_NO_CALL;
    if ((number == SYS_write || number == SYS_sendto) && result > 0 &&
        user->regs[0] < user->regs[2])
        return FATE_SHORT_WRITE;
    return result == -EINTR ? FATE_FAILED : fate_of_completed(number);
}

#endif

bool ptrace_read_stopped(struct stopped_thread *thread, unsigned char *buffer, size_t stack_bytes)
{
    struct user_regs_struct user;
    struct iovec set = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_PRSTATUS, &set) < 0 ||
        set.iov_len != sizeof user)
        return false;
    thread->time_ns = clock_now_ns();
    registers_from_ptrace(&thread->registers, &user);
    thread->fate = mend_call(thread->tid, &user);
    struct task_schedule schedule;
    if (thread->fate == FATE_SLEPT && procfs_schedule(thread->pid, thread->tid, &schedule))
        thread->turns = schedule.turns;

    /* The copy ends early at the first page that is not mapped. */
    struct iovec here = {buffer, stack_bytes};
    struct iovec there = {(void *)(uintptr_t)thread->registers.value[REGISTER_SP], stack_bytes};
    ssize_t copied = stack_bytes ? process_vm_readv(thread->tid, &here, 1, &there, 1, 0) : 0;
    thread->stack = (struct raw_stack){.registers = &thread->registers,
                                       .memory = buffer,
                                       .memory_size = copied > 0 ? (uint32_t)copied : 0};
    return true;
}
