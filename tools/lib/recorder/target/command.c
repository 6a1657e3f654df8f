#include "recorder/target/command.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/procfs/procfs.h"
#include "recorder/target/process_state.h"

/* `release` carries one byte, which lets the command go on. `failure` closes on exec, so silence
 * there means that exec worked. */
struct holding {
    const struct target *target;
    int release[2], failure[2];
};

struct death {
    pid_t pid;
    int wait_status;
    struct rusage usage;
};

static _Noreturn void wait_then_exec(const struct holding *holding)
{
    const struct target *target = holding->target;
    close(holding->release[1]);
    vector_each (fd, &target->shared_fds)
        fcntl(*fd, F_SETFD, 0);
    vector_each (variable, &target->shared_variables)
        putenv(*variable);
    char go;
    if (read(holding->release[0], &go, 1) != 1)
        _exit(125);
    process_state_restore();
    execvp(target->spec->argv[0], target->spec->argv);
    int cause = errno;
    _exit(write(holding->failure[1], &cause, sizeof cause) < 0 ? 125 : 127);
}

static pid_t fork_command(void *holding)
{
    pid_t child = fork();
    if (child == 0)
        wait_then_exec(holding);
    return child;
}

/* Looks at a child that has ended, and leaves it to be waited for. A child that a thread of this
 * process holds with ptrace is reported too, and hides the others for that moment. */
static enum child_news peek_at_death(struct death *death)
{
    siginfo_t report = {0};
    syscall(SYS_waitid, P_ALL, 0, &report, WEXITED | WNOWAIT | WNOHANG | __WNOTHREAD,
            &death->usage);
    if (!report.si_pid)
        return NO_CHILD_ENDED;
    if (report.si_code == CLD_TRAPPED)
        return CHILDREN_HIDDEN;
    death->pid = report.si_pid;
    death->wait_status = report.si_code == CLD_EXITED ? W_EXITCODE(report.si_status, 0)
                                                      : W_EXITCODE(0, report.si_status);
    return CHILD_ENDED;
}

/* In the ptrace helper. Should it be killed before it has told cst, cst adopts the zombie. */
static enum child_news report_death(int cst_fd)
{
    struct death death;
    enum child_news news = peek_at_death(&death);
    if (news == CHILD_ENDED) {
        send(cst_fd, &death, sizeof death, MSG_NOSIGNAL);
        waitpid(death.pid, NULL, WNOHANG);
    }
    return news;
}

static void close_fd(int *fd)
{
    if (*fd > 0)
        close(*fd);
    *fd = -1;
}

int command_hold(struct target *target, struct error *error)
{
    struct holding holding = {target, {-1, -1}, {-1, -1}};
    struct helper_as_parent parent = {fork_command, report_death, &holding};
    pid_t child = -1;
    signal_relay_start(&target->relay);
    if (pipe2(holding.release, O_CLOEXEC) == 0 && pipe2(holding.failure, O_CLOEXEC) == 0)
        child = target->helper.wanted ? ptrace_helper_start(&target->helper, &parent)
                                      : fork_command(&holding);
    if (child < 0)
        error_errno(error, "cannot start %s", target->spec->argv[0]);
    close_fd(&holding.release[0]);
    close_fd(&holding.failure[1]);
    target->release_fd = holding.release[1];
    target->failure_fd = holding.failure[0];
    if (child < 0)
        return -1;
    target->child = child;
    vector_push(&target->processes.ids, child);
    vector_push(&target->threads.ids, child);
    return 0;
}

static bool is_unrelated(const struct target *target, pid_t pid)
{
    vector_each (other, &target->unrelated_children.ids)
        if (*other == pid)
            return pid != target->child;
    return false;
}

static void add_usage(struct rusage *sum, const struct rusage *part)
{
    timeradd(&sum->ru_utime, &part->ru_utime, &sum->ru_utime);
    timeradd(&sum->ru_stime, &part->ru_stime, &sum->ru_stime);
    sum->ru_minflt += part->ru_minflt;
    sum->ru_majflt += part->ru_majflt;
    sum->ru_nvcsw += part->ru_nvcsw;
    sum->ru_nivcsw += part->ru_nivcsw;
}

static void note_death(struct target *target, const struct death *death)
{
    if (!is_unrelated(target, death->pid))
        add_usage(&target->usage, &death->usage);
    if (death->pid == target->child && !target->child_ended) {
        target->child_ended = true;
        target->wait_status = death->wait_status;
    }
}

void command_reap(struct target *target)
{
    struct death death;
    while (target->helper.pid &&
           recv(target->helper.fd, &death, sizeof death, MSG_DONTWAIT) == sizeof death)
        note_death(target, &death);
    while (peek_at_death(&death) == CHILD_ENDED) {
        note_death(target, &death);
        waitpid(death.pid, NULL, WNOHANG);
    }
}

void target_adopted(const struct target *target, struct pid_list *processes)
{
    if (!target_is_launched(target->spec) || !target_is_released(target))
        return;
    /* The helper comes first: if it is killed meanwhile, its children move to cst. */
    struct pid_list children = {0};
    if (target->helper.pid)
        procfs_thread_children(target->helper.pid, target->helper.pid, &children);
    procfs_thread_children(getpid(), getpid(), &children);
    vector_each (pid, &children.ids)
        if (!is_unrelated(target, *pid) && *pid != target->child)
            vector_push(&processes->ids, *pid);
    vector_free(&children.ids);
}

static bool is_on_path(const char *name)
{
    char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin"), *rest = directories;
    bool found = false;
    for (const char *directory; !found && (directory = strsep(&rest, ":"));) {
        char *path = xasprintf("%s/%s", *directory ? directory : ".", name);
        found = access(path, F_OK) == 0;
        free(path);
    }
    free(directories);
    return found;
}

static int explain_exec_failure(const char *name, int cause, struct error *error)
{
    /* execvp also says EACCES when it was only a directory of PATH that it could not search. */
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

int target_release(struct target *target, struct error *error)
{
    if (!target->child)
        return 0;
    /* cst's helpers, and any children that it took over from a shell's `exec`. */
    procfs_thread_children(getpid(), getpid(), &target->unrelated_children);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int cause = 0;
    bool failed = write(target->release_fd, "", 1) == 1 &&
                  read(target->failure_fd, &cause, sizeof cause) == sizeof cause;
    close_fd(&target->release_fd);
    close_fd(&target->failure_fd);
    return failed ? explain_exec_failure(target->spec->argv[0], cause, error) : 0;
}

bool target_is_released(const struct target *target)
{
    return target->child && target->release_fd < 0;
}

void command_close(struct target *target)
{
    if (target->child && !target_is_released(target) && kill(target->child, SIGKILL) == 0 &&
        !target->helper.pid)
        waitpid(target->child, NULL, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    signal_relay_end(&target->relay);
    close_fd(&target->release_fd);
    close_fd(&target->failure_fd);
    vector_free(&target->unrelated_children.ids);
    target->child = 0;
}
