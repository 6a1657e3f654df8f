#include "recorder/ptrace/registers.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/process/proc.h"

bool call_was_interrupted(long result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

bool registers_get(pid_t tid, struct user_regs_struct *registers)
{
    struct iovec set = {registers, sizeof *registers};
    return ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) == 0 &&
           set.iov_len == sizeof *registers;
}

bool registers_set(pid_t tid, const struct user_regs_struct *registers)
{
    struct iovec set = {(void *)registers, sizeof *registers};
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &set) == 0;
}

#if defined(__x86_64__)

enum {
    SYSCALL_INSTRUCTION = 0x050f,
    SYSCALL_BYTES = 2
};

uint64_t registers_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

long registers_result(const struct user_regs_struct *registers)
{
    return (long)registers->rax;
}

void registers_put_result(struct user_regs_struct *registers, long result)
{
    registers->rax = (uint64_t)result;
}

/* A call that was made with `int 0x80` has the numbers of 32-bit programs, and is left alone. */
struct system_call registers_current_call(pid_t tid, const struct user_regs_struct *r)
{
    if ((long)r->orig_rax < 0 ||
        (uint16_t)ptrace(PTRACE_PEEKTEXT, tid, r->rip - SYSCALL_BYTES, NULL) != SYSCALL_INSTRUCTION)
        return (struct system_call){.number = NO_CALL};
    return (struct system_call){
        (long)r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, (long)r->rax};
}

static void put_arguments(struct user_regs_struct *registers, const struct system_call *call)
{
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

void registers_aim_at_call(struct user_regs_struct *registers, const struct system_call *call)
{
    put_arguments(registers, call);
    registers->rax = (uint64_t)call->number;
    registers->orig_rax = (uint64_t)NO_CALL;
    registers->rip -= SYSCALL_BYTES;
}

void registers_restart_call(pid_t tid, const struct user_regs_struct *registers,
                            UNUSED const struct system_call *call)
{
    struct user_regs_struct restarting = *registers;
    registers_put_result(&restarting, -ERESTARTNOHAND);
    registers_set(tid, &restarting);
}

void registers_replace_call(pid_t tid, const struct system_call *call)
{
    struct user_regs_struct registers;
    if (!registers_get(tid, &registers))
        return;
    put_arguments(&registers, call);
    registers.orig_rax = (uint64_t)call->number;
    registers_set(tid, &registers);
}

#else

#define SVC_INSTRUCTION 0xd4000001U

enum {
    SVC_BYTES = 4,
    NUMBER_REGISTER = 8
};

uint64_t registers_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->sp;
}

long registers_result(const struct user_regs_struct *registers)
{
    return (long)registers->regs[0];
}

void registers_put_result(struct user_regs_struct *registers, long result)
{
    registers->regs[0] = (uint64_t)result;
}

static bool is_svc(pid_t tid, uint64_t address)
{
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) == SVC_INSTRUCTION;
}

/* The result has overwritten the first argument. The kernel keeps a copy, which it shows only at
 * the entry of a call or at a seccomp stop. It tells the kind of stop from its siginfo, and a
 * tracer may set that. */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
    siginfo_t real, seccomp = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) < 0 ||
        ptrace(PTRACE_SETSIGINFO, tid, NULL, &seccomp) < 0)
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
    *argument = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP && *argument != NO_ARGUMENT;
}

/* By the time of the stop the kernel has forgotten the call, so only the instructions tell. It has
 * already stepped back to a call that it will restart. */
struct system_call registers_current_call(pid_t tid, const struct user_regs_struct *registers)
{
    struct system_call call = {.number = (long)registers->regs[NUMBER_REGISTER],
                               .result = registers_result(registers)};
    memcpy(call.arguments, registers->regs, sizeof call.arguments);
    if (is_svc(tid, registers->pc - SVC_BYTES) && read_first_argument(tid, &call.arguments[0]))
        return call;
    if (!is_svc(tid, registers->pc))
        call.number = NO_CALL;
    call.result = -ERESTARTSYS;
    return call;
}

static void put_call(struct user_regs_struct *registers, const struct system_call *call)
{
    memcpy(registers->regs, call->arguments, sizeof call->arguments);
    registers->regs[NUMBER_REGISTER] = (uint64_t)call->number;
}

void registers_aim_at_call(struct user_regs_struct *registers, const struct system_call *call)
{
    put_call(registers, call);
    registers->pc -= SVC_BYTES;
}

/* The kernel's own restart has been decided already, so we step back ourselves. A signal that
 * comes later is then one that came just before the call. Setting the mask to itself ends the
 * temporary one of epoll_pwait, so that such a signal stays blocked until the call has begun. */
void registers_restart_call(pid_t tid, const struct user_regs_struct *registers,
                            const struct system_call *call)
{
    struct proc_signals signals = proc_signals_of(tid);
    if (signals.pending & signals.caught & ~signals.blocked)
        return;
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    struct user_regs_struct restarting = *registers;
    registers_aim_at_call(&restarting, call);
    registers_set(tid, &restarting);
}

void registers_replace_call(pid_t tid, const struct system_call *call)
{
    struct user_regs_struct registers;
    int number = (int)call->number;
    if (!registers_get(tid, &registers))
        return;
    put_call(&registers, call);
    registers_set(tid, &registers);
    ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL,
           &(struct iovec){&number, sizeof number});
}

#endif
