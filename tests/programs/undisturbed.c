/* undisturbed CASE COUNT: does, between bursts of work, something that a careless tracer would
 * spoil. It exits with 0 if all went as it does untraced. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char **arguments;
static volatile long received;

static KEEP_APART void work(long duration_us)
{
    for (long until_us = cpu_time_us() + duration_us; cpu_time_us() < until_us;)
        for (int step = 0; step < 2000; step++)
            __asm__ volatile("");
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    if (info->si_value.sival_int != received++)
        _exit(2);
}

/* Real-time signals queue, so each must arrive once, in order, with its value. */
static void signals(long count)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    for (int i = 0; i < count; i++)
        REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
    REQUIRE(received == count);
}

static void *work_briefly(void *unused)
{
    work(6000);
    return unused;
}

static void *exec_again(void *count)
{
    char left[32];
    work(8000);
    snprintf(left, sizeof left, "%ld", *(long *)count - 1);
    execl(arguments[0], arguments[0], "execs", left, NULL);
    exit(1);
}

/* A second thread calls exec while others are busy. */
static void execs(long count)
{
    pthread_t thread;
    if (!count)
        return;
    pthread_create(&thread, NULL, work_briefly, NULL);
    pthread_create(&thread, NULL, exec_again, &count);
    for (;;)
        work(1000);
}

static void children(long count)
{
    for (int i = 0; i < count; i++) {
        int status;
        if (fork() == 0) {
            work(8000);
            _exit(i % 100);
        }
        REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == i % 100);
    }
}

static void *wait_in_epoll(void *has_begun)
{
    struct epoll_event event;
    int fd = epoll_create1(0);
    *(_Atomic int *)has_begun = 1;
    REQUIRE(epoll_wait(fd, &event, 1, -1) >= 0);
    return NULL;
}

/* Not fork: from glibc 2.41 on it blocks signals for a moment, and a SIGCHLD that comes then does
 * wake the other thread. */
static pid_t start_brief_child(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(0);
    return child;
}

/* The SIGCHLD of each child is ignored, and must not wake the other thread. Nobody can foresee a
 * first child, so that comes before the thread, and from then on there always is one. */
static void sibling(long count)
{
    static _Atomic int has_begun;
    pthread_t thread;
    work(50000);
    pid_t older = start_brief_child();
    waitid(P_PID, (id_t)older, &(siginfo_t){0}, WEXITED | WNOWAIT);
    pthread_create(&thread, NULL, wait_in_epoll, &has_begun);
    do
        work(20000);
    while (!has_begun);
    for (long i = 0; i < count; i++) {
        pid_t newer = start_brief_child();
        while (waitpid(older, NULL, WNOHANG) == 0)
            work(100);
        work(100);
        older = newer;
    }
    waitpid(older, NULL, 0);
}

static void *start_first_child(void *unused)
{
    work(5000 + random() % 4000);
    waitpid(start_brief_child(), NULL, 0);
    return unused;
}

static void *start_threads(void *count)
{
    pthread_t thread;
    for (long i = 0; i < *(long *)count; i++)
        REQUIRE(pthread_create(&thread, NULL, start_first_child, NULL) == 0 &&
                pthread_join(thread, NULL) == 0);
    printf("%ld\n", received);
    exit(0);
}

/* Each new thread starts one child, from enough memory to make the fork slow. Prints how often the
 * first thread's wait was broken. With a negative count, that is a wait that nothing breaks. */
static void first_children(long count)
{
    enum {
        BYTES = 64 << 20
    };
    static char memory[BYTES];
    static long threads;
    pthread_t thread;
    struct epoll_event event;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    explicit_bzero(memory, sizeof memory);
    threads = labs(count);
    pthread_create(&thread, NULL, start_threads, &threads);
    for (int fd = epoll_create1(0);; received++)
        count < 0 ? pause() : epoll_wait(fd, &event, 1, -1);
}

/* A child that has been stopped uses no CPU time until it is continued. */
static void stops(long count)
{
    pid_t child = fork();
    if (!child)
        for (;;)
            work(1000);
    clockid_t clock;
    REQUIRE(clock_getcpuclockid(child, &clock) == 0);
    for (long i = 0; i < count; i++) {
        int status;
        struct timespec before, after;
        usleep(5000);
        kill(child, SIGSTOP);
        REQUIRE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        clock_gettime(clock, &before);
        usleep(5000);
        clock_gettime(clock, &after);
        REQUIRE((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec <
                3000000);
        kill(child, SIGCONT);
    }
    kill(child, SIGKILL);
    wait(NULL);
}

/* Signals itself until the file "enough" exists. */
static void endures(long dumpable)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_DUMPABLE, dumpable);
    puts("ready");
    fflush(stdout);
    while (access("enough", F_OK) < 0) {
        received = 0;
        signals(1000);
    }
}

/* For a set-user-ID copy of this program, which gives up its privilege and gets it again. Long
 * arguments make the exec slow enough to be sampled. */
static void privileged(long count)
{
    static char padding[100000];
    char left[32];
    REQUIRE(geteuid() != getuid());
    REQUIRE(setresuid(getuid(), getuid(), getuid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    if (!count)
        return;
    work(2000);
    memset(padding, 'x', sizeof padding - 1);
    snprintf(left, sizeof left, "%ld", count - 1);
    if (count % 2)
        execl(arguments[0], arguments[0], "privileged", left, padding, padding, padding, NULL);
    else
        fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC),
                (char *[]){arguments[0], "privileged", left, padding, padding, padding, NULL},
                environ);
    exit(1);
}

/* Runs the rest of its arguments, as a process that Yama lets anyone attach to. */
static void traceable(long unused)
{
    (void)unused;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    REQUIRE(execv(arguments[3], arguments + 3) == 0);
}

static void is_traced(long unused)
{
    if (fork() == 0) {
        REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        printf("%d ready\n", getpid());
        fflush(stdout);
        pause();
    }
    (void)unused;
    pause();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } cases[] = {{"signals", signals},     {"privileged", privileged},
                 {"traceable", traceable}, {"execs", execs},
                 {"children", children},   {"stops", stops},
                 {"sibling", sibling},     {"endures", endures},
                 {"traced", is_traced},    {"first-children", first_children}};
    arguments = argv;
    for (size_t i = 0; argc >= 3 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    return 64;
}
