#include "recorder/ptrace/tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process/proc.h"

enum {
    CALL_STOP = SIGTRAP | 0x80, /* at the entry or the exit of a system call */
    RED_ZONE_BYTES = 128,       /* beyond the stack pointer, and yet in use on x86-64 */
    /* A call that keeps failing with EINTR when no signal comes means that as its answer. */
    QUIET_RETRIES = 3,
    FLOOD_STOPS = 3
};

/* A tracee that has died stays until its tracer has waited for it. But the end of a child of this
 * process is for the thread that waits for children, so then we only wait until that has seen it:
 * it would hide the stops of our next tracee. */
static void bury(const struct tracee *tracee, pid_t tid)
{
    bool is_child = tid == tracee->pid && proc_parent(tid) == getpid();
    int flags = WEXITED | WNOHANG | __WALL | __WNOTHREAD | (is_child ? WNOWAIT : 0);
    siginfo_t report;
    while (waitid(P_PID, (id_t)tid, &report, flags) == 0 && is_child)
        usleep(1000);
}

/* Waits for the next stop, and returns whether it is at a system call's entry or exit. The report
 * is left in place: taking that of a signal would lose the signal if we were then killed. */
static bool wait_for_stop(struct tracee *tracee)
{
    siginfo_t report = {0};
    TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &report, WEXITED | WNOWAIT | __WALL | __WNOTHREAD));
    if (!report.si_pid || report.si_code != CLD_TRAPPED) {
        if (report.si_pid)
            bury(tracee, report.si_pid);
        tracee->state = TRACEE_GONE;
        return false;
    }
    tracee->tid = report.si_pid; /* a thread that calls exec takes over the id of its process */
    int event = report.si_status >> 8, number = report.si_status & 0xff;
    if (event == PTRACE_EVENT_EXEC) {
        /* The kernel refuses requests under the new id until this report has been taken. */
        waitid(P_PID, (id_t)tracee->tid, &report, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
        tracee->state = TRACEE_NEW_PROGRAM;
    } else if (event == PTRACE_EVENT_EXIT) {
        tracee->state = TRACEE_ENDING;
    } else if (event == PTRACE_EVENT_STOP) {
        /* With another signal than SIGTRAP, its process has been stopped, and stays so. */
        tracee->state = number == SIGTRAP ? TRACEE_HELD : TRACEE_SIGNALLED;
    } else if (number == CALL_STOP || proc_signals_of(tracee->tid).ignored & signal_bit(number)) {
        tracee->state = TRACEE_HELD;
    } else {
        tracee->state = TRACEE_SIGNALLED;
        tracee->signal = number;
    }
    return number == CALL_STOP;
}

int tracee_interrupt(struct tracee *tracee, pid_t pid, pid_t tid)
{
    *tracee = (struct tracee){.pid = pid, .tid = tid};
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, tid, NULL, options) < 0)
        return errno;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL); /* if it fails, an exec or the end is reported */
    wait_for_stop(tracee);
    if (tracee->state != TRACEE_GONE && !registers_get(tracee->tid, &tracee->registers))
        tracee->state = TRACEE_ENDING;
    return 0;
}

void tracee_detach(struct tracee *tracee)
{
    /* It fails if the thread has been killed meanwhile, and then more reports follow. */
    while (tracee->state != TRACEE_GONE &&
           ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal) < 0)
        wait_for_stop(tracee);
    tracee->state = TRACEE_GONE;
}

struct system_call tracee_current_call(const struct tracee *tracee)
{
    return registers_current_call(tracee->tid, &tracee->registers);
}

/* Returns how many other stops came before that of a call, or -1 if it is no longer held. Ignored
 * signals can come faster than we drop them, and are then blocked until the thread has got there.
 */
static int resume_to_call_stop(struct tracee *tracee)
{
    uint64_t mask;
    bool arrived = false, masked = false;
    int others = 0;
    for (; !arrived && tracee->state == TRACEE_HELD; others += !arrived) {
        if (others == FLOOD_STOPS &&
            ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) == 0) {
            uint64_t wider = mask | proc_signals_of(tracee->tid).ignored;
            masked = ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof wider, &wider) == 0;
        }
        ptrace(PTRACE_SYSCALL, tracee->tid, NULL, NULL);
        arrived = wait_for_stop(tracee);
    }
    if (masked)
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
    return arrived ? others : -1;
}

bool tracee_run_to_call(struct tracee *tracee)
{
    return resume_to_call_stop(tracee) >= 0;
}

bool tracee_run_through_call(struct tracee *tracee)
{
    bool entered = tracee_run_to_call(tracee);
    return entered && tracee_run_to_call(tracee) && registers_get(tracee->tid, &tracee->registers);
}

/* A signal that interrupts the call is reported only after the call's exit. So we try again, and
 * see on the way in whether it is a real one. */
long tracee_run(struct tracee *tracee, const struct system_call *call)
{
    long result = -EINTR;
    for (int quiet = 0; quiet < QUIET_RETRIES && call_was_interrupted(result);) {
        struct user_regs_struct registers = tracee->registers;
        registers_aim_at_call(&registers, call);
        if (tracee->state != TRACEE_HELD || !registers_set(tracee->tid, &registers))
            break;
        int signals = resume_to_call_stop(tracee);
        if (signals < 0 || resume_to_call_stop(tracee) < 0 ||
            !registers_get(tracee->tid, &registers))
            break;
        result = registers_result(&registers);
        quiet = signals ? 0 : quiet + 1;
    }
    if (tracee->state != TRACEE_GONE)
        registers_set(tracee->tid, &tracee->registers);
    return call_was_interrupted(result) ? -EINTR : result;
}

void tracee_set_result(struct tracee *tracee, long result)
{
    registers_put_result(&tracee->registers, result);
    if (tracee->state != TRACEE_GONE)
        registers_set(tracee->tid, &tracee->registers);
}

/* The thread stops to report the signal before it runs any code of the program. */
void tracee_drop_signal(struct tracee *tracee, int number)
{
    struct proc_signals signals = proc_signals_of(tracee->tid);
    if (tracee->state != TRACEE_HELD ||
        !(signals.pending & ~signals.blocked & ~signals.ignored & signal_bit(number)))
        return;
    ptrace(PTRACE_SYSCALL, tracee->tid, NULL, NULL);
    wait_for_stop(tracee);
    if (tracee->signal == number)
        tracee->signal = 0;
}

bool tracee_may_make_any_call(const struct tracee *tracee)
{
    static const char *const labels[] = {"Seccomp:", "Seccomp_filters:"};
    for (size_t i = 0; i < ARRAY_LENGTH(labels); i++)
        if (proc_status_number(tracee->tid, labels[i]) > proc_status_number(getpid(), labels[i]))
            return false;
    return true;
}

uint64_t tracee_scratch(const struct tracee *tracee)
{
    return (registers_stack_pointer(&tracee->registers) - RED_ZONE_BYTES - SCRATCH_BYTES) & ~15UL;
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    return proc_read_memory(tracee->tid, address, bytes, size) == size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    return process_vm_writev(tracee->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
