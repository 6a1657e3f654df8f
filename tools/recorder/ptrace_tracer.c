#include "recorder/ptrace_tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/proc.h"

enum {
    ASKED_MAX = 256,
    /* waitid has no timeout, so a timer breaks it off. This signal is ignored by default. */
    ALARM_SIGNAL = SIGURG,
    ALARM_REPEAT_NS = 1000000,
    TRACEES_ONLY = __WALL | __WNOTHREAD
};

struct tracer {
    struct {
        volatile pid_t pid, tid;
    } asked[ASKED_MAX];
    volatile size_t asked_count;
    timer_t alarm;
    stack_function *take;
    void *context;
    size_t stack_bytes;
    unsigned char stack[];
};

/* Leaves the report in place. Taking that of a signal would lose the signal if cst then died. */
static int peek(idtype_t type, pid_t tid, siginfo_t *report, int flags)
{
    report->si_pid = 0;
    return waitid(type, (id_t)tid, report, WEXITED | WNOWAIT | TRACEES_ONLY | flags);
}

static bool is_death(const siginfo_t *report)
{
    return report->si_pid && report->si_code != CLD_TRAPPED && report->si_code != CLD_STOPPED;
}

/* A tracee that has died stays until its tracer has waited for it. */
static void bury(pid_t tid)
{
    siginfo_t report;
    waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | TRACEES_ONLY);
}

/* Attaching waits for an exec to finish, and an exec waits until the process's other threads have
 * been buried. Doing that here keeps the two from waiting for each other. */
static void on_alarm(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    if (info->si_code != SI_TIMER)
        return;
    const struct tracer *tracer = info->si_value.sival_ptr;
    int saved = errno;
    for (size_t i = 0; i < tracer->asked_count; i++) {
        pid_t tid = tracer->asked[i].tid;
        siginfo_t report;
        if (tid != tracer->asked[i].pid && peek(P_PID, tid, &report, WNOHANG) == 0 &&
            is_death(&report))
            bury(tid);
    }
    errno = saved;
}

static void set_alarm(struct tracer *tracer, uint64_t time_ns)
{
    struct itimerspec when = {.it_value = timespec_of(time_ns),
                              .it_interval.tv_nsec = ALARM_REPEAT_NS};
    timer_settime(tracer->alarm, TIMER_ABSTIME, &when, NULL);
}

static void mask_alarm(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, ALARM_SIGNAL);
    pthread_sigmask(how, &alarm, NULL);
}

struct tracer *tracer_new(size_t stack_bytes, stack_function *take, void *context)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer + stack_bytes);
    tracer->take = take;
    tracer->context = context;
    tracer->stack_bytes = stack_bytes;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = ALARM_SIGNAL,
                             .sigev_value.sival_ptr = tracer};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    if (timer_create(CLOCK_MONOTONIC, &event, &tracer->alarm) < 0) {
        free(tracer);
        return NULL;
    }
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO},
              NULL);
    /* Otherwise each stop wakes the run loop, which then competes for a CPU at the worst time. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    mask_alarm(SIG_UNBLOCK);
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    mask_alarm(SIG_BLOCK);
    timer_delete(tracer->alarm);
    free(tracer);
}

int tracer_ask(struct tracer *tracer, pid_t pid, pid_t tid)
{
    size_t count = tracer->asked_count;
    for (size_t i = 0; i < count; i++)
        if (tracer->asked[i].tid == tid)
            return EBUSY;
    if (count == ASKED_MAX)
        return EBUSY;
    if (count)
        set_alarm(tracer, clock_now_ns() + ALARM_REPEAT_NS);
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
        return errno;
    /* If it has just finished an exec, it goes by the id of its process. */
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0)
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    tracer->asked[count].pid = pid;
    tracer->asked[count].tid = tid;
    tracer->asked_count = count + 1;
    return 0;
}

/* Returns false if it was killed meanwhile, and so is still attached. */
static bool read_and_release(struct tracer *tracer, pid_t pid, const siginfo_t *report)
{
    struct stopped_thread thread = {.pid = pid, .tid = report->si_pid};
    bool was_read = ptrace_read_stopped(&thread, tracer->stack, tracer->stack_bytes);
    /* A stop that is no ptrace event is a signal on its way in, which has to be handed back. If
     * the whole process has been stopped, the kernel keeps it so. */
    long signal_number = report->si_status >> 8 ? 0 : report->si_status;
    if (ptrace(PTRACE_DETACH, thread.tid, NULL, signal_number) < 0)
        return false;
    if (was_read)
        tracer->take(&thread, tracer->context);
    return true;
}

/* Returns whether the thread is done with. */
static bool settle(struct tracer *tracer, pid_t pid, pid_t tid)
{
    siginfo_t report;
    /* A thread that calls exec takes over the id of its process. */
    if (peek(P_PID, tid, &report, WNOHANG) < 0 && peek(P_PID, pid, &report, WNOHANG) < 0)
        return true;
    if (!report.si_pid)
        return false;
    if (!is_death(&report))
        return read_and_release(tracer, pid, &report);
    /* The exit status of cst's own command is for the run loop to take. */
    if (report.si_pid != pid || proc_parent(pid) != getpid())
        bury(report.si_pid);
    return true;
}

static size_t settle_all(struct tracer *tracer)
{
    size_t kept = 0, count = tracer->asked_count;
    for (size_t i = 0; i < count; i++)
        if (!settle(tracer, tracer->asked[i].pid, tracer->asked[i].tid))
            tracer->asked[kept++] = tracer->asked[i];
    tracer->asked_count = kept;
    return count - kept;
}

void tracer_collect(struct tracer *tracer, uint64_t until_ns)
{
    if (tracer->asked_count)
        set_alarm(tracer, until_ns);
    while (tracer->asked_count) {
        siginfo_t report;
        peek(P_ALL, 0, &report, 0);
        if (!settle_all(tracer) && report.si_pid) /* the command, until the run loop takes it */
            usleep(100);
        if (clock_now_ns() >= until_ns)
            break;
    }
    set_alarm(tracer, 0);
}
