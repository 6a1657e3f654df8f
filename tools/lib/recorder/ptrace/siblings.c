#include "recorder/ptrace/siblings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/proc.h"
#include "recorder/procfs/procfs.h"

/* A child that is older than this and asleep is taken to be a server, which stays. And a thread
 * that has had a younger one is expected to start the next. */
#define YOUNG_NS (2 * NS_PER_S)
/* Between two searches of a process for fragile threads, for each thread that it has. */
#define SEARCH_PAUSE_NS (5 * NS_PER_MS)

/* What is expected of a thread, by its id. Two that share a place only make us more careful. */
static struct expectation {
    _Atomic uint64_t children_until_ns, fragile_calls_until_ns;
    /* Of the process that has this id: when to search it again, and two threads that a SIGCHLD
     * could hurt, or 0. One of two is always another than the thread to be stopped. */
    _Atomic uint64_t next_search_ns;
    _Atomic pid_t fragile[2];
} expectations[1024];

static struct expectation *expectation_of(pid_t tid)
{
    return &expectations[(size_t)tid % ARRAY_LENGTH(expectations)];
}

void ptrace_note_fragile_call(pid_t tid)
{
    expectation_of(tid)->fragile_calls_until_ns = clock_boot_ns() + YOUNG_NS;
}

static bool may_lose_a_child(pid_t pid, pid_t tid)
{
    _Atomic uint64_t *until_ns = &expectation_of(tid)->children_until_ns;
    uint64_t now_ns = clock_boot_ns();
    struct pid_list children = {0};
    bool any_running = false;
    procfs_thread_children(pid, tid, &children);
    vector_each (child, &children.ids) {
        struct task_stat stat = {.start_boot_ns = now_ns};
        procfs_stat(*child, 0, &stat);
        any_running |= stat.state == 'R' || stat.state == 'D';
        if (stat.start_boot_ns + YOUNG_NS > *until_ns)
            *until_ns = stat.start_boot_ns + YOUNG_NS;
    }
    vector_free(&children.ids);
    return any_running || now_ns < *until_ns;
}

static bool is_pipe(pid_t tid, long fd)
{
    char path[48], target[8] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%ld", tid, fd);
    return readlink(path, target, sizeof target - 1) > 0 && has_prefix(target, "pipe:");
}

/* A fragile call is one that the kernel does not take up again just where it was. A running thread
 * does not show its call, so it is judged by those in which it was lately found. */
static bool makes_fragile_calls(pid_t pid, pid_t tid)
{
    static const long resumed[] = {
        SYS_futex,    SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll,
        SYS_pselect6, SYS_wait4,     SYS_waitid,          SYS_rt_sigsuspend,
#ifdef SYS_poll
        SYS_poll,     SYS_select,    SYS_pause,
#endif
    };
    char *line = file_read("/proc/%d/task/%d/syscall", pid, tid), *rest = line;
    long number = line ? strtol(line, &rest, 10) : 0; /* or the word "running" */
    struct task_stat stat; /* a signal wakes no thread that waits for a disk, or that we hold */
    bool asleep = rest != line && number >= 0 && procfs_stat(pid, tid, &stat) && stat.state == 'S';
    bool safe = asleep && number == SYS_read && is_pipe(tid, strtol(rest, NULL, 16));
    for (size_t i = 0; asleep && i < ARRAY_LENGTH(resumed); i++)
        safe |= number == resumed[i];
    free(line);
    if (asleep && !safe)
        ptrace_note_fragile_call(tid);
    return clock_boot_ns() < expectation_of(tid)->fragile_calls_until_ns;
}

/* The directory has two links, and one more for each thread. */
static uint64_t count_threads(pid_t pid)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return stat(path, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

static void find_fragile_threads(pid_t pid)
{
    pid_t found[2] = {0};
    struct pid_list threads = {0};
    if (proc_signals_of(pid).ignored & signal_bit(SIGCHLD))
        procfs_threads(pid, &threads);
    vector_each (tid, &threads.ids)
        if (!found[1] && makes_fragile_calls(pid, *tid) &&
            !(proc_signals_of(*tid).blocked & signal_bit(SIGCHLD)))
            found[found[0] != 0] = *tid;
    vector_free(&threads.ids);
    expectation_of(pid)->fragile[0] = found[0];
    expectation_of(pid)->fragile[1] = found[1];
}

static bool has_fragile_sibling(pid_t pid, pid_t tid)
{
    pid_t first = expectation_of(pid)->fragile[0];
    return first && (first != tid || expectation_of(pid)->fragile[1]);
}

/* For most of its time, a fork holds the lock of the address space that it copies. To read a byte
 * of that space, even one that is not there, we have to sleep until the lock is free. */
static bool may_be_forking(pid_t tid)
{
    char byte;
    struct rusage before = {0}, after = {0};
    getrusage(RUSAGE_THREAD, &before);
    proc_read_memory(tid, 0, &byte, 1);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw != before.ru_nvcsw;
}

int ptrace_reason_to_spare_siblings(pid_t pid, pid_t tid)
{
    uint64_t thread_count = count_threads(pid), now_ns = clock_boot_ns();
    if (thread_count <= 1)
        return 0;
    if (now_ns >= expectation_of(pid)->next_search_ns) {
        expectation_of(pid)->next_search_ns = now_ns + thread_count * SEARCH_PAUSE_NS;
        find_fragile_threads(pid);
    }
    if (has_fragile_sibling(pid, tid) && may_be_forking(tid))
        return EAGAIN;
    if (!may_lose_a_child(pid, tid))
        return 0;
    struct proc_signals own = proc_signals_of(tid);
    if (!(own.ignored & ~own.blocked & signal_bit(SIGCHLD)))
        return 0; /* the signal goes where it would anyway */
    find_fragile_threads(pid);
    return has_fragile_sibling(pid, tid) ? EBUSY : 0;
}
