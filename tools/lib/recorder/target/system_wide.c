#include "recorder/target/system_wide.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "core/perf.h"
#include "recorder/target/cgroup.h"

static bool is_group(const char *directory)
{
    struct statfs status;
    return statfs(directory, &status) == 0 &&
           (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

/* People name a group by its directory, or as /proc/PID/cgroup and systemd do. */
static char *find_group(const char *name)
{
    if (is_group(name))
        return xstrdup(name);
    char *root = NULL, *mount = cgroup_mount("perf_event", &root) ?: cgroup_mount(NULL, &root);
    char *directory = mount ? xasprintf("%s/%s", mount, name + (*name == '/')) : NULL;
    if (directory && !is_group(directory)) {
        free(directory);
        directory = NULL;
    }
    free(mount);
    free(root);
    return directory;
}

static int check_group(struct target *target, struct error *error)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    int fd = perf_open(&attr, target->group_fd, 0, -1, PERF_FLAG_PID_CGROUP);
    if (fd >= 0)
        return close(fd);
    if (errno != ENOENT && errno != EBADF && errno != EINVAL)
        return 0;
    return error_set(error, errno,
                     "perf_event cannot watch %s: name a group of the cgroup2 hierarchy, or of the "
                     "one that has the perf_event controller. In cgroup2 it may come only once the "
                     "root's cgroup.subtree_control enables some controller",
                     target->group_directory);
}

int system_wide_open(struct target *target, struct error *error)
{
    const char *name = target->spec->cgroup;
    if (name && !(target->group_directory = find_group(name)))
        return error_set(error, ENOENT,
                         "there is no cgroup '%s'. `cat /proc/PID/cgroup` shows a process's", name);
    if (name &&
        (target->group_fd = open(target->group_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(error, "cannot open %s", target->group_directory);
    if (!target_uses_perf(target->spec))
        return 0;
    if (!perf_machine_allowed())
        return error_set(
            error, EACCES,
            "%s watches whole CPUs, which takes root or CAP_PERFMON (%s). Run the same "
            "command with sudo, or watch your own processes with -p.",
            name ? "--cgroup" : "-a", perf_restriction());
    return name ? check_group(target, error) : 0;
}

bool system_wide_group_is_gone(const struct target *target)
{
    return target->group_directory && faccessat(target->group_fd, "cgroup.procs", F_OK, 0) < 0 &&
           (errno == ENOENT || errno == ENODEV);
}

void system_wide_close(struct target *target)
{
    if (target->group_directory && target->group_fd >= 0)
        close(target->group_fd);
    free(target->group_directory);
    target->group_directory = NULL;
}

static void add_process(struct pid_list *processes, long pid)
{
    if (pid > 0 && pid != getpid())
        vector_push(&processes->ids, (pid_t)pid);
}

/* A group includes the groups below it. */
static void group_processes(const char *top, struct pid_list *processes)
{
    VECTOR(char *) directories = {0};
    vector_push(&directories, xstrdup(top));
    while (directories.count) {
        char *directory = directories.items[--directories.count];
        char *list = file_read("%s/cgroup.procs", directory), *rest = list;
        for (const char *line; (line = strsep(&rest, "\n"));)
            add_process(processes, strtol(line, NULL, 10));
        DIR *entries = opendir(directory);
        for (struct dirent *entry; entries && (entry = readdir(entries));)
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0)
                vector_push(&directories, xasprintf("%s/%s", directory, entry->d_name));
        if (entries)
            closedir(entries);
        free(list);
        free(directory);
    }
    vector_free(&directories);
}

void system_wide_processes(const struct target *target, struct pid_list *processes)
{
    if (target->group_directory) {
        group_processes(target->group_directory, processes);
        return;
    }
    DIR *entries = opendir("/proc");
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        add_process(processes, strtol(entry->d_name, NULL, 10));
    if (entries)
        closedir(entries);
}

static bool group_cpu_time(const char *directory, uint64_t *user_ns, uint64_t *system_ns)
{
    char *stat = file_read("%s/cpu.stat", directory);
    bool known =
        file_field(stat, "user_usec ", user_ns) && file_field(stat, "system_usec ", system_ns);
    *user_ns *= NS_PER_US;
    *system_ns *= NS_PER_US;
    free(stat);
    return known;
}

/* "cpu  USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ ...", in clock ticks. */
bool system_wide_cpu_time(const struct target *target, uint64_t *user_ns, uint64_t *system_ns)
{
    *user_ns = *system_ns = 0;
    if (target->group_directory)
        return group_cpu_time(target->group_directory, user_ns, system_ns);
    char *stat = file_read("/proc/stat");
    bool known = stat && has_prefix(stat, "cpu ");
    uint64_t ticks[7] = {0}, tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    char *next = known ? stat + strlen("cpu ") : NULL;
    for (size_t i = 0; known && i < ARRAY_LENGTH(ticks); i++)
        ticks[i] = strtoull(next, &next, 10);
    *user_ns = (ticks[0] + ticks[1]) * tick_ns;
    *system_ns = (ticks[2] + ticks[5] + ticks[6]) * tick_ns;
    free(stat);
    return known;
}
