#include "recorder/target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/perf.h"
#include "recorder/process_state.h"
#include "recorder/procfs.h"
#include "recorder/wide.h"

enum {
    TERMINATE_WAIT_MS = 2000
};

bool target_is_wide(const struct target_spec *spec)
{
    return spec->all_cpus || spec->cgroup;
}

bool target_is_launched(const struct target_spec *spec)
{
    return spec->argv && !target_is_wide(spec);
}

bool target_uses_perf(const struct target_spec *spec)
{
    return spec->source == SOURCE_PERF_EVENT ||
           (spec->source == SOURCE_AUTO && perf_user_allowed());
}

void target_share_fd(struct target *target, int fd, const char *variable)
{
    vector_push(&target->shared_fds, fd);
    if (variable)
        target_set_variable(target, xasprintf("%s=%d", variable, fd));
}

void target_set_variable(struct target *target, char *assignment)
{
    vector_push(&target->shared_variables, assignment);
}

/* Runs in the child. `failure_fd` closes on exec, so silence there means that exec worked. */
static _Noreturn void wait_then_exec(const struct target *target, int release_fd, int failure_fd)
{
    vector_each (fd, &target->shared_fds)
        fcntl(*fd, F_SETFD, 0);
    vector_each (variable, &target->shared_variables)
        putenv(*variable);
    char go;
    if (read(release_fd, &go, 1) != 1)
        _exit(125);
    process_state_restore();
    execvp(target->spec->argv[0], target->spec->argv);
    int cause = errno;
    _exit(write(failure_fd, &cause, sizeof cause) < 0 ? 125 : 127);
}

static int hold_command(struct target *target, struct error *error)
{
    int release[2], failure[2];
    if (pipe2(release, O_CLOEXEC) < 0)
        return error_errno(error, "cannot start %s", target->spec->argv[0]);
    if (pipe2(failure, O_CLOEXEC) < 0)
        failure[0] = failure[1] = -1;
    pid_t child = failure[0] < 0 ? -1 : fork();
    if (child == 0) {
        close(release[1]);
        wait_then_exec(target, release[0], failure[1]);
    }
    if (child < 0)
        error_errno(error, "cannot start %s", target->spec->argv[0]);
    close(release[0]);
    close(failure[1]);
    target->release_fd = release[1];
    target->failure_fd = failure[0];
    if (child < 0)
        return -1;
    target->child = child;
    vector_push(&target->processes.ids, child);
    vector_push(&target->threads.ids, child);
    return 0;
}

static bool process_has_ended(pid_t pid)
{
    struct task_stat stat;
    return !procfs_stat(pid, 0, &stat) || (strchr("ZX", stat.state) && stat.threads <= 1);
}

static int adopt_process(struct target *target, pid_t pid, struct error *error)
{
    pid_t process = procfs_process_of(pid);
    if (!process && access("/proc/self", F_OK) < 0)
        return error_set(error, ENOTSUP, "-p needs /proc: mount -t proc proc /proc");
    if (!process)
        return error_set(error, ESRCH, "there is no process %d", pid);
    if (process != pid)
        return error_usage(error, "%d is a thread of process %d: use -p %d", pid, process, process);
    if (process_has_ended(pid))
        return error_set(error, ESRCH, "process %d has already ended", pid);
    vector_push(&target->processes.ids, pid);
    /* Readable once the process has ended. Linux before 5.3 has none; /proc is polled there. */
    vector_push(&target->end_fds, (int)syscall(SYS_pidfd_open, pid, 0));
    return 0;
}

static void list_threads(struct target *target)
{
    target->threads.ids.count = 0;
    vector_each (pid, &target->processes.ids) {
        size_t first = target->threads.ids.count;
        procfs_threads(*pid, &target->threads);
        for (size_t i = first; i < target->threads.ids.count; i++)
            idmap_put(&target->owners, target->threads.ids.items[i], pid);
    }
}

pid_t target_process_of(const struct target *target, pid_t tid)
{
    const pid_t *pid = idmap_get(&target->owners, tid);
    return pid ? *pid : 0;
}

static int hold_wide(struct target *target, struct error *error)
{
    if (wide_open(target, error) < 0 || (target->spec->argv && hold_command(target, error) < 0))
        return -1;
    target->processes.ids.count = 0;
    wide_processes(target, &target->processes);
    list_threads(target);
    return 0;
}

int target_hold(struct target *target, struct error *error)
{
    target->release_fd = target->failure_fd = -1;
    target->child_ended = false;
    if (target_is_wide(target->spec))
        return hold_wide(target, error);
    if (target->spec->argv)
        return hold_command(target, error);
    vector_each (pid, &target->spec->pids.ids)
        if (adopt_process(target, *pid, error) < 0)
            return -1;
    target_list_threads(target);
    return 0;
}

static void close_fd(int *fd)
{
    if (*fd > 0)
        close(*fd);
    *fd = -1;
}

/* While a thread of cst traces the command, waiting also reports its stops. Those are the
 * tracer's, so look before taking. */
static void reap(struct target *target, int flags)
{
    siginfo_t report = {0};
    if (target->child_ended ||
        waitid(P_PID, (id_t)target->child, &report, WEXITED | WNOWAIT | flags) < 0 ||
        !report.si_pid || report.si_code == CLD_TRAPPED)
        return;
    target->child_ended =
        wait4(target->child, &target->wait_status, flags, &target->usage) == target->child;
}

static bool is_on_path(const char *name)
{
    char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin"), *rest = folders;
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        found = access(path, F_OK) == 0;
        free(path);
    }
    free(folders);
    return found;
}

int target_release(struct target *target, struct error *error)
{
    if (!target->child)
        return 0;
    int cause = 0;
    bool failed = write(target->release_fd, "", 1) == 1 &&
                  read(target->failure_fd, &cause, sizeof cause) == sizeof cause;
    close_fd(&target->release_fd);
    close_fd(&target->failure_fd);
    if (!failed)
        return 0;
    reap(target, 0);
    const char *name = target->spec->argv[0];
    /* execvp also says EACCES when it was only a folder of PATH that it could not search. */
    if (cause == EACCES && !strchr(name, '/') && !is_on_path(name))
        cause = ENOENT;
    if (cause != ENOENT)
        error_set(error, cause, "cannot run %s: %s", name, strerror(cause));
    else if (strchr(name, '/') && access(name, F_OK) == 0)
        error_set(error, cause, "cannot run %s: the interpreter that it names is missing", name);
    else
        error_set(error, cause, "%s: command not found", name);
    error->kind = cause == ENOENT ? ERROR_COMMAND_NOT_FOUND : ERROR_COMMAND_NOT_RUN;
    return -1;
}

bool target_list_threads(struct target *target)
{
    if (target->child || target_is_wide(target->spec))
        return false;
    size_t known = target->owners.count;
    list_threads(target);
    return target->owners.count > known;
}

bool target_has_ended(struct target *target)
{
    if (target->child) {
        reap(target, WNOHANG);
        return target->child_ended;
    }
    if (target_is_wide(target->spec))
        return false;
    for (size_t i = 0; i < target->processes.ids.count; i++) {
        struct pollfd end = {.fd = target->end_fds.items[i], .events = POLLIN};
        if (end.fd >= 0 ? poll(&end, 1, 0) <= 0
                        : !process_has_ended(target->processes.ids.items[i]))
            return false;
    }
    return true;
}

/* Waiting keeps the command's last words from landing after the shell's prompt. One that ignores
 * SIGTERM is left to run. */
static void end_command(struct target *target)
{
    if (target->release_fd >= 0) {
        kill(target->child, SIGKILL); /* it is still our own code, being held */
        reap(target, 0);
    }
    if (!target_has_ended(target))
        kill(target->child, SIGTERM);
    for (int waited_ms = 0; waited_ms < TERMINATE_WAIT_MS && !target_has_ended(target); waited_ms++)
        usleep(1000);
}

void target_close(struct target *target)
{
    if (target->child)
        end_command(target);
    target->child = 0;
    wide_close(target);
    close_fd(&target->release_fd);
    close_fd(&target->failure_fd);
    vector_each (fd, &target->end_fds)
        close_fd(fd);
    vector_each (variable, &target->shared_variables)
        free(*variable);
    vector_free(&target->end_fds);
    vector_free(&target->shared_variables);
    vector_free(&target->shared_fds);
    vector_free(&target->processes.ids);
    vector_free(&target->threads.ids);
    idmap_free(&target->owners, NULL);
}
