/* Runs a trial in a child, and the trials that need no perf_event. */
#include "doctor/trials.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/cpus.h"
#include "recorder/marks/log.h"

enum {
    TRIAL_LIMIT_S = 10,
    FEWEST_DESCRIPTORS = 64,
};

bool trial_say(struct outcome *outcome, bool works, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->detail, sizeof outcome->detail, format, arguments);
    va_end(arguments);
    errno = 0;
    return works;
}

struct outcome trial_run(trial *attempt)
{
    struct outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return (struct outcome){.code = errno};
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, waitpid gives no status */
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(TRIAL_LIMIT_S);
        shared->works = attempt(shared);
        shared->code = shared->works ? 0 : errno;
        _exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        trial_say(shared, false, "no process could be started to try it: %s", strerror(errno));
    struct outcome outcome = *shared;
    outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    munmap(shared, sizeof *shared);
    return outcome;
}

/* A child that sleeps until it is killed, or its parent is. */
static pid_t start_sleeper(void)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(0);
}

/* Reaps it too, since a container's first process may not. Returns `works`, and keeps errno. */
static bool end_sleeper(pid_t sleeper, bool works)
{
    int code = errno;
    if (sleeper > 0 && kill(sleeper, SIGKILL) == 0)
        waitpid(sleeper, NULL, 0);
    errno = code;
    return works;
}

static bool can_stop(pid_t pid)
{
    return pid > 0 && ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 &&
           ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 && waitpid(pid, NULL, __WALL) == pid;
}

bool try_ptrace_child(struct outcome *outcome)
{
    (void)outcome;
    pid_t sleeper = start_sleeper();
    return end_sleeper(sleeper, can_stop(sleeper));
}

static pid_t sibling;

static bool try_sibling(struct outcome *outcome)
{
    (void)outcome;
    return can_stop(sibling);
}

/* Yama tells descendants from all others, so a sibling stands for the process of `-p`. */
bool try_ptrace_attach(struct outcome *outcome)
{
    sibling = start_sleeper();
    if (sibling < 0)
        return false;
    *outcome = trial_run(try_sibling);
    errno = outcome->code;
    return end_sleeper(sibling, outcome->works);
}

static bool can_read_stack(pid_t sleeper)
{
    char *call;
    while ((call = file_read("/proc/%d/syscall", sleeper)) && has_prefix(call, "running")) {
        free(call);
        usleep(200);
    }
    if (!call)
        return false;
    /* The line ends with the stack pointer and the instruction pointer. */
    char *last = strrchr(call, ' ');
    if (last)
        *last = '\0';
    last = strrchr(call, ' ');
    uintptr_t word, stack_pointer = last ? strtoull(last, NULL, 16) : 0;
    free(call);
    struct iovec here = {&word, sizeof word}, there = {(void *)stack_pointer, sizeof word};
    return process_vm_readv(sleeper, &here, 1, &there, 1, 0) == sizeof word;
}

bool try_sleeper_stack(struct outcome *outcome)
{
    (void)outcome;
    pid_t sleeper = start_sleeper();
    return end_sleeper(sleeper, sleeper > 0 && can_read_stack(sleeper));
}

/* A reader who may not see the addresses is given zeroes. The first few may really be zero. */
bool try_kernel_symbols(struct outcome *outcome)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return trial_say(outcome, false, "/proc/kallsyms cannot be read: %s", strerror(errno));
    char line[1024];
    bool shown = false;
    while (fgets(line, sizeof line, symbols) && !(shown = strtoull(line, NULL, 16) != 0))
        if (strcasestr(line, " t "))
            break;
    fclose(symbols);
    errno = EACCES;
    return shown;
}

/* Its last number is the thread's turns on a CPU. A kernel that keeps no accounts shows 0. */
bool try_schedstat(struct outcome *outcome)
{
    usleep(100);
    char *accounts = file_read("/proc/self/schedstat");
    const char *last = accounts ? strrchr(accounts, ' ') : NULL;
    bool kept = last && strtoull(last, NULL, 10) > 0;
    free(accounts);
    return kept || trial_say(outcome, false, "/proc/PID/schedstat is empty (CONFIG_SCHED_INFO)");
}

bool try_marks(struct outcome *outcome)
{
    struct error error;
    struct marks_log log;
    char link[64];
    int fd = marks_log_create(clock_now_ns(), &error);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fd < 0 || marks_log_open(&log, link, &error) < 0)
        return trial_say(outcome, false, "%s", error.message);
    return true;
}

/* The tools raise the soft limit to the hard one, as this does. */
bool try_descriptors(struct outcome *outcome)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    return trial_say(outcome, limit.rlim_max >= FEWEST_DESCRIPTORS,
                     "%s; with -p, a stream takes %zu for each thread",
                     with_commas(limit.rlim_max).text, cpus_online()->ids.count);
}
