#include "recorder/procfs/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/proc.h"

/* Fields of a stat file, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_MINOR_FAULTS,
    STAT_MAJOR_FAULTS,
    STAT_CHILDREN_MAJOR_FAULTS,
    STAT_USER,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_MAPPED = 23,
    STAT_CODE_START = 26,
    STAT_CODE_END,
    STAT_STACK_START,
    STAT_CPU = 39,
    STAT_FIELDS
};

bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *stat)
{
    char *line =
        tid ? file_read("/proc/%d/task/%d/stat", pid, tid) : file_read("/proc/%d/stat", pid);
    /* The name stands in brackets, and may itself hold brackets and spaces. */
    char *open = line ? strchr(line, '(') : NULL, *close = open ? strrchr(open, ')') : NULL;
    if (!close || strlen(close) < 4) {
        free(line);
        return false;
    }
    uint64_t field[STAT_FIELDS], tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    char *next = close + 3;
    for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
        field[i] = strtoull(next, &next, 10);
    *stat = (struct task_stat){
        .state = close[2],
        .parent = (pid_t)field[STAT_PARENT],
        .cpu = (int)field[STAT_CPU],
        .threads = field[STAT_THREADS],
        .user_ns = field[STAT_USER] * tick_ns,
        .system_ns = field[STAT_SYSTEM] * tick_ns,
        .children_user_ns = field[STAT_CHILDREN_USER] * tick_ns,
        .children_system_ns = field[STAT_CHILDREN_SYSTEM] * tick_ns,
        .minor_faults = field[STAT_MINOR_FAULTS],
        .major_faults = field[STAT_MAJOR_FAULTS],
        .children_minor_faults = field[STAT_CHILDREN_MINOR_FAULTS],
        .children_major_faults = field[STAT_CHILDREN_MAJOR_FAULTS],
        .start_boot_ns = field[STAT_START] * tick_ns,
        .mapped_bytes = field[STAT_MAPPED],
        .image = field[STAT_CODE_START] ? field[STAT_CODE_END] + field[STAT_STACK_START] : 0,
    };
    memcpy(stat->name, open + 1, MIN(close - open - 1, COMM_SIZE - 1));
    free(line);
    /* One that is no longer traced has been let go since, which debuggers seldom do. */
    char tracer[COMM_SIZE];
    if (stat->state == 't' &&
        (!procfs_tracer(tid ?: pid, tracer) || strcmp(tracer, PTRACE_HELPER_NAME) == 0))
        stat->state = 'R';
    return true;
}

bool procfs_read_again(pid_t pid, pid_t tid, const char *name, int *fd,
                       char line[PROCFS_LINE_BYTES])
{
    bool may_keep = true;
    if (*fd < 0) {
        snprintf(line, PROCFS_LINE_BYTES, "/proc/%d/task/%d/%s", pid, tid, name);
        *fd = open(line, O_RDONLY | O_CLOEXEC);
        may_keep = *fd <= MIN(sysconf(_SC_OPEN_MAX) / 2, 1 << 16);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, line, PROCFS_LINE_BYTES - 1, 0);
    if (*fd >= 0 && (!may_keep || length <= 0)) {
        close(*fd);
        *fd = -1;
    }
    line[MAX(length, 0)] = '\0';
    return length > 0;
}

bool procfs_schedule_again(pid_t pid, pid_t tid, int *fd, struct task_schedule *schedule)
{
    char line[PROCFS_LINE_BYTES], *rest;
    if (!procfs_read_again(pid, tid, "schedstat", fd, line))
        return false;
    schedule->running_ns = strtoull(line, &rest, 10);
    schedule->queued_ns = strtoull(rest, &rest, 10);
    schedule->time_slices = strtoull(rest, &rest, 10);
    return true;
}

bool procfs_schedule(pid_t pid, pid_t tid, struct task_schedule *schedule)
{
    int fd = -1;
    bool was_read = procfs_schedule_again(pid, tid, &fd, schedule);
    if (fd >= 0)
        close(fd);
    return was_read;
}

pid_t procfs_newest_id(int *fd)
{
    char line[128] = "";
    if (*fd < 0)
        *fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    char *last = *fd >= 0 && pread(*fd, line, sizeof line - 1, 0) > 0 ? strrchr(line, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool procfs_has_ended(pid_t pid)
{
    struct task_stat stat;
    return !procfs_stat(pid, 0, &stat) || (strchr("ZX", stat.state) && stat.threads <= 1);
}

pid_t procfs_tracer(pid_t tid, char name[COMM_SIZE])
{
    pid_t thread = (pid_t)proc_status_number(tid, "TracerPid:");
    pid_t process = thread ? procfs_process_of(thread) : 0;
    char *comm = process ? file_read("/proc/%d/comm", process) : NULL;
    snprintf(name, COMM_SIZE, "%s", comm ?: "");
    free(comm);
    return process;
}

pid_t procfs_process_of(pid_t tid)
{
    return (pid_t)proc_status_number(tid, "Tgid:");
}

void procfs_threads(pid_t pid, struct pid_list *threads)
{
    struct proc_numbers list = proc_list("/proc/%d/task", pid);
    vector_each (tid, &list.numbers)
        vector_push(&threads->ids, *tid);
    vector_free(&list.numbers);
}

void procfs_thread_children(pid_t pid, pid_t tid, struct pid_list *children)
{
    struct proc_numbers list = proc_children(pid, tid);
    vector_each (child, &list.numbers)
        vector_push(&children->ids, *child);
    vector_free(&list.numbers);
}

void procfs_children(pid_t pid, struct pid_list *children)
{
    struct pid_list threads = {0};
    procfs_threads(pid, &threads);
    vector_each (tid, &threads.ids)
        procfs_thread_children(pid, *tid, children);
    vector_free(&threads.ids);
}

/* "55d0c8a00000-55d0c8a21000 r-xp 00002000 fe:00 1837  /usr/bin/cat" */
static bool parse_map(char *line, struct record *record)
{
    record->map.start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    record->map.length = strtoull(line + 1, &line, 16) - record->map.start;
    if (strlen(line) < 6 || line[3] != 'x')
        return false;
    record->map.file_offset = strtoull(line + 5, &line, 16);
    line += strspn(line, " ");
    record->map.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line += strspn(line, " ");
    record->map.path = *line ? line : "//anon"; /* as perf_event spells it */
    return true;
}

/* A process whose first thread has ended shows its maps only through the others. */
static char *read_maps(pid_t pid)
{
    char *maps = file_read("/proc/%d/maps", pid);
    struct pid_list threads = {0};
    if (maps && !*maps)
        procfs_threads(pid, &threads);
    if (threads.ids.count > 1) {
        free(maps);
        maps = file_read("/proc/%d/maps", threads.ids.items[1]);
    }
    vector_free(&threads.ids);
    return maps;
}

bool procfs_maps(pid_t pid, void (*found)(struct record *map, void *context), void *context)
{
    char *maps = read_maps(pid), *rest = maps;
    if (!maps)
        return false;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct record record = {.kind = RECORD_MAP, .pid = pid, .tid = pid, .cpu = -1};
        if (parse_map(line, &record))
            found(&record, context);
    }
    free(maps);
    return true;
}

/* Any user may make this call for any thread, and it costs far less than a path in /proc. */
bool procfs_is_gone(pid_t tid)
{
    return sched_getscheduler(tid) < 0 && errno == ESRCH;
}
