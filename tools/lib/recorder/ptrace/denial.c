#include "recorder/ptrace/denial.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/proc.h"
#include "recorder/procfs/procfs.h"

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

static int explain_permission(pid_t pid, pid_t tid, struct error *error)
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

int ptrace_explain_denial(pid_t pid, pid_t tid, struct error *error)
{
    /* There is no thread 0, so only a filter on the call itself gives another answer. */
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) < 0 && errno != ESRCH)
        return error_set(error, EPERM,
                         "cannot sample with ptrace: the system call is forbidden "
                         "here, as by a seccomp filter. Run `cst doctor`");
    char name[COMM_SIZE];
    pid_t debugger = procfs_tracer(tid, name);
    if (debugger && strcmp(name, PTRACE_HELPER_NAME) != 0)
        return error_set(error, EPERM,
                         "cannot sample process %d: it is already traced by %s (%d), "
                         "and can have only one tracer",
                         pid, name, debugger);
    /* A thread that is ending has given up its memory, and its files then belong to root too. */
    if (memory_is_denied(tid) && proc_status_number(tid, "VmSize:"))
        return explain_permission(pid, tid, error);
    return 0;
}
