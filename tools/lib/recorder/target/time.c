/* How much CPU time the target has used. */
#include "base/clock.h"
#include "recorder/procfs/procfs.h"
#include "recorder/target/system_wide.h"
#include "recorder/target/target.h"

static uint64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

bool target_cpu_time(const struct target *target, uint64_t *user_ns, uint64_t *system_ns)
{
    if (target_is_system_wide(target->spec))
        return system_wide_cpu_time(target, user_ns, system_ns);
    *user_ns = timeval_ns(target->usage.ru_utime);
    *system_ns = timeval_ns(target->usage.ru_stime);
    struct pid_list processes = {0};
    vector_each (pid, &target->processes.ids)
        if (!target->child_ended)
            vector_push(&processes.ids, *pid);
    size_t named = processes.ids.count;
    target_adopted(target, &processes);
    bool known = true;
    for (size_t i = 0; i < processes.ids.count; i++) {
        struct task_stat stat;
        if (!procfs_stat(processes.ids.items[i], 0, &stat)) {
            known &= i >= named; /* a descendant may just have ended */
            continue;
        }
        *user_ns += stat.user_ns + stat.children_user_ns;
        *system_ns += stat.system_ns + stat.children_system_ns;
        /* A command that is cut short has not yet waited for the children that do its work. */
        if (target->child)
            procfs_children(processes.ids.items[i], &processes);
    }
    vector_free(&processes.ids);
    return known;
}
