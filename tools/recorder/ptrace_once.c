#include "recorder/ptrace_once.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/thread.h"
#include "recorder/procfs.h"
#include "recorder/ptrace_tracer.h"

struct errand {
    pid_t pid, tid;
    uint64_t timeout_ns;
    struct snapshot_space *space;
    struct raw_stack *stack;
    int result;
};

static void keep_stack(const struct stopped_thread *thread, void *context)
{
    struct errand *errand = context;
    struct snapshot_space *space = errand->space;
    space->registers = thread->registers;
    memcpy(space->stack, thread->stack.memory, thread->stack.memory_size);
    *errand->stack = (struct raw_stack){.registers = &space->registers,
                                        .memory = space->stack,
                                        .memory_size = thread->stack.memory_size};
    errand->result = 0;
}

static void *run_errand(void *context)
{
    struct errand *errand = context;
    struct tracer *tracer = tracer_new(sizeof errand->space->stack, keep_stack, errand);
    if (!tracer) {
        errand->result = errno;
        return NULL;
    }
    errand->result = tracer_ask(tracer, errand->pid, errand->tid) ?: ETIMEDOUT;
    tracer_collect(tracer, clock_now_ns() + errand->timeout_ns);
    tracer_free(tracer);
    return NULL;
}

int ptrace_take_stack(pid_t pid, pid_t tid, uint64_t timeout_ns, struct snapshot_space *space,
                      struct raw_stack *stack)
{
    struct errand errand = {pid, tid, timeout_ns, space, stack, 0};
    pthread_t thread;
    if (thread_start(&thread, run_errand, &errand) < 0)
        return errno;
    return pthread_join(thread, NULL) ?: errand.result;
}

/* Opening a thread's memory takes the same right as attaching to it. */
static bool memory_is_denied(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd < 0 && (errno == EACCES || errno == EPERM);
}

/* The files of a process that has made itself undumpable belong to root. */
static bool is_ours(pid_t tid)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static int explain_denial(pid_t pid, pid_t tid, struct error *error)
{
    long scope = 0;
    file_read_number("/proc/sys/kernel/yama/ptrace_scope", &scope);
    if (scope >= 3)
        return error_set(error, EPERM,
                         "cannot sample process %d: Yama's ptrace_scope is 3, which "
                         "forbids ptrace to all. Run `cst doctor`",
                         pid);
    if (geteuid() == 0)
        return error_set(error, EPERM,
                         "cannot sample process %d: ptrace needs CAP_SYS_PTRACE for "
                         "it (in Docker: --cap-add SYS_PTRACE)",
                         pid);
    const char *why = !is_ours(tid) ? "it is another user's, or is not dumpable"
                      : scope       ? "Yama's ptrace_scope forbids attaching to it"
                                    : "ptrace is denied for it";
    return error_set(error, EPERM, "cannot sample process %d: %s. Try `sudo cst sample -p %d`", pid,
                     why, pid);
}

int ptrace_explain_refusal(pid_t pid, pid_t tid, struct error *error)
{
    /* There is no thread 0, so only a filter on the call itself gives another answer. */
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) < 0 && errno != ESRCH)
        return error_set(error, EPERM,
                         "cannot sample with ptrace: the system call is forbidden "
                         "here, as by a seccomp filter. Run `cst doctor`");
    pid_t tracer = (pid_t)proc_status_number(tid, "TracerPid:");
    pid_t debugger = tracer ? procfs_process_of(tracer) : 0;
    struct task_stat stat;
    if (debugger && debugger != getpid() && procfs_stat(debugger, 0, &stat))
        return error_set(error, EPERM,
                         "cannot sample process %d: it is already traced by %s (%d), "
                         "and can have only one tracer",
                         pid, stat.name, debugger);
    /* A thread that is ending has given up its memory, and its files then belong to root too. */
    if (memory_is_denied(tid) && proc_status_number(tid, "VmSize:"))
        return explain_denial(pid, tid, error);
    return 0;
}

int ptrace_check(pid_t pid, struct error *error)
{
    return ptrace_explain_refusal(pid, pid, error);
}
