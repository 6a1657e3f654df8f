#include "recorder/target/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/perf.h"
#include "recorder/procfs/procfs.h"
#include "recorder/target/command.h"
#include "recorder/target/system_wide.h"

bool target_is_system_wide(const struct target_spec *spec)
{
    return spec->all_cpus || spec->cgroup;
}

bool target_is_launched(const struct target_spec *spec)
{
    return spec->argv && !target_is_system_wide(spec);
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

static int attach_to_process(struct target *target, pid_t pid, struct error *error)
{
    pid_t process = procfs_process_of(pid);
    if (!process && access("/proc/self", F_OK) < 0)
        return error_set(error, ENOTSUP, "-p needs /proc: mount -t proc proc /proc");
    if (!process)
        return error_set(error, ESRCH, "there is no process %d", pid);
    if (process != pid)
        return error_usage(error, "%d is a thread of process %d: use -p %d", pid, process, process);
    if (procfs_has_ended(pid))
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
    if (system_wide_open(target, error) < 0 ||
        (target->spec->argv && command_hold(target, error) < 0))
        return -1;
    target->processes.ids.count = 0;
    system_wide_processes(target, &target->processes);
    list_threads(target);
    return 0;
}

int target_hold(struct target *target, struct error *error)
{
    target->release_fd = target->failure_fd = -1;
    target->child_ended = false;
    target->usage = (struct rusage){0};
    if (target->helper.wanted && !target->spec->argv &&
        ptrace_helper_start(&target->helper, NULL) < 0)
        return error_errno(error, "cannot start the ptrace helper");
    if (target_is_system_wide(target->spec))
        return hold_wide(target, error);
    if (target->spec->argv)
        return command_hold(target, error);
    vector_each (pid, &target->spec->pids.ids)
        if (attach_to_process(target, *pid, error) < 0)
            return -1;
    target_list_threads(target);
    return 0;
}

bool target_list_threads(struct target *target)
{
    if (target->child || target_is_system_wide(target->spec))
        return false;
    size_t known = target->owners.count;
    list_threads(target);
    return target->owners.count > known;
}

static bool has_adopted(const struct target *target)
{
    struct pid_list adopted = {0};
    target_adopted(target, &adopted);
    bool any = adopted.ids.count > 0;
    vector_free(&adopted.ids);
    return any;
}

bool target_has_ended(struct target *target)
{
    if (target->child) {
        command_reap(target);
        return target->child_ended && !(target->spec->duration_ns && has_adopted(target));
    }
    if (target_is_system_wide(target->spec))
        return false;
    for (size_t i = 0; i < target->processes.ids.count; i++) {
        struct pollfd end = {.fd = target->end_fds.items[i], .events = POLLIN};
        if (end.fd >= 0 ? poll(&end, 1, 0) <= 0 : !procfs_has_ended(target->processes.ids.items[i]))
            return false;
    }
    return true;
}

void target_close(struct target *target)
{
    command_close(target);
    ptrace_helper_end(&target->helper);
    system_wide_close(target);
    vector_each (fd, &target->end_fds)
        if (*fd >= 0)
            close(*fd);
    vector_each (variable, &target->shared_variables)
        free(*variable);
    vector_free(&target->end_fds);
    vector_free(&target->shared_variables);
    vector_free(&target->shared_fds);
    vector_free(&target->processes.ids);
    vector_free(&target->threads.ids);
    idmap_free(&target->owners, NULL);
}
