/* Part of conformance.c: waits that must last until their time-out, or until a real signal. */
#pragma once

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/wait.h>

#include "conformance_transfers.h"

enum {
    BRIEF_US = 100,
    LONG_MS = 20000
};

static const struct timespec brief = {.tv_nsec = BRIEF_US * 1000L};
static int epoll_fd, semaphore;
static long began_us;
static struct epoll_event event;
static volatile sig_atomic_t ticks;

static void prepare_waits(void)
{
    static char other_stack[128 * 1024];
    epoll_fd = epoll_create1(0);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
}

/* `cause` is the errno that it should have failed with, or 0. */
static enum trial timed_out(long result, int cause, long timeout_us)
{
    if (result < 0 && (errno == ENOSYS || errno == EPERM))
        return ABSENT;
    return judge((cause ? result < 0 && errno == cause : result == 0) &&
                 now_us() - began_us >= timeout_us);
}

#define WAIT(name, call, cause, timeout_us)        \
    static enum trial name(void)                   \
    {                                              \
        began_us = now_us();                       \
        return timed_out(call, cause, timeout_us); \
    }

static const sigset_t no_signals;
static int zero;

WAIT(try_epoll, epoll_wait(epoll_fd, &event, 1, 1), 0, 1000)
WAIT(try_epoll_masked, syscall(SYS_epoll_pwait2, epoll_fd, &event, 1, &brief, &no_signals, 8), 0,
     BRIEF_US)
WAIT(try_sigtimedwait, syscall(SYS_rt_sigtimedwait, &no_signals, NULL, &brief, 8), EAGAIN, BRIEF_US)
WAIT(try_semtimedop, semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &brief), EAGAIN, 0)
WAIT(try_nanosleep, nanosleep(&brief, NULL), 0, BRIEF_US)
WAIT(try_poll, poll(NULL, 0, 1), 0, 1000)
WAIT(try_select, pselect(0, NULL, NULL, NULL, &brief, &no_signals), 0, BRIEF_US)
WAIT(try_futex, syscall(SYS_futex, &zero, FUTEX_WAIT_PRIVATE, 0, &brief), ETIMEDOUT, BRIEF_US)
/* A socket's time-out counts the kernel's ticks, the first of which may come at once. */
WAIT(try_timed_recv, recv(near_fd, received, 1, 0), EAGAIN, 0)
WAIT(try_timed_accept, accept(near_fd, NULL, NULL), EAGAIN, 0)

static void make_semaphore(void)
{
    semaphore = semget(IPC_PRIVATE, 1, 0600);
}

static bool remove_semaphore(void)
{
    semctl(semaphore, 0, IPC_RMID);
    return true;
}

static void open_timed(void)
{
    open_stream();
    set_timeout(near_fd, SO_RCVTIMEO, BRIEF_US);
}

static struct sockaddr_in listening;

static void open_listener(void)
{
    near_fd = listen_on_loopback(&listening);
    far_fd = socket(AF_INET, SOCK_STREAM, 0);
    set_timeout(near_fd, SO_RCVTIMEO, BRIEF_US);
}

static void open_full_listener(void)
{
    open_listener();
    REQUIRE(connect(far_fd, (struct sockaddr *)&listening, sizeof listening) == 0);
    poll(&(struct pollfd){.fd = near_fd, .events = POLLIN}, 1, -1);
}

static enum trial try_timed_connect(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    set_timeout(fd, SO_SNDTIMEO, BRIEF_US);
    bool right =
        connect(fd, (struct sockaddr *)&listening, sizeof listening) < 0 && errno == EINPROGRESS;
    close(fd);
    return judge(right);
}

/* One of two requests is done at once, and the other never. */
static enum trial try_io_getevents(void)
{
    static aio_context_t context;
    struct iocb request = {
        .aio_fildes = (unsigned)pattern_file, .aio_buf = (uintptr_t)received, .aio_nbytes = 1};
    struct io_event events[2];
    long ready = random() % 2;
    if (!context && syscall(SYS_io_setup, 2, &context) < 0)
        return ABSENT;
    REQUIRE(syscall(SYS_io_submit, context, ready, &(struct iocb *){&request}) == ready);
    began_us = now_us();
    return timed_out(syscall(SYS_io_getevents, context, 2, 2, events, &brief) - ready, 0, BRIEF_US);
}

/* Submits a time-out request, and waits for it. The ring has one entry, which is always the same.
 */
static enum trial try_io_uring(void)
{
    static struct io_uring_params layout;
    static int ring;
    static char *queues;
    if (!ring) {
        ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
        int access = PROT_READ | PROT_WRITE;
        queues = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
        struct io_uring_sqe *request = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQES);
        if (request != MAP_FAILED)
            *request = (struct io_uring_sqe){
                .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&brief, .len = 1};
    }
    if (queues == MAP_FAILED)
        return ABSENT;
    volatile unsigned *head = (unsigned *)(queues + layout.cq_off.head),
                      *tail = (unsigned *)(queues + layout.cq_off.tail);
    ++*(volatile unsigned *)(queues + layout.sq_off.tail);
    bool right = syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1 &&
                 *tail == *head + 1;
    while (*tail == *head)
        usleep(BRIEF_US);
    ++*head;
    return judge(right);
}

static enum trial try_fallocate(void)
{
    int fd = memfd_create("allocated", 0), result = fallocate(fd, 0, 0, 2L * LARGE);
    close(fd);
    return judge(result == 0);
}

/* The child's end brings a SIGCHLD, which is ignored, and frees the lock. */
static enum trial try_flock_and_wait(void)
{
    char path[32];
    int status;
    snprintf(path, sizeof path, "/proc/self/fd/%d", pattern_file);
    int theirs = open(path, O_RDONLY), ours = open(path, O_RDONLY);
    REQUIRE(flock(theirs, LOCK_EX) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    close(theirs);
    bool right = flock(ours, LOCK_EX) == 0 && waitpid(child, &status, 0) == child &&
                 WEXITSTATUS(status) == 7;
    close(ours);
    return judge(right);
}

static void on_tick(int number)
{
    (void)number;
    ticks++;
}

static void catch_ticks(void)
{
    int flags = random() % 2 ? SA_ONSTACK : 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_tick, .sa_flags = flags}, NULL);
    open_pipe();
    start_ticking(SIGUSR1, 400, 400);
}

static bool end_pestering(void)
{
    stop_pestering();
    return true;
}

static bool stop_ticks(void)
{
    timer_delete(ticker);
    return close_both();
}

static enum trial interrupted(long result, long ticks_before)
{
    return judge(result < 0 && errno == EINTR && ticks > ticks_before);
}

static enum trial try_signalled_epoll(void)
{
    long before = ticks;
    return interrupted(epoll_wait(epoll_fd, &event, 1, LONG_MS), before);
}

/* The signal can come only during the call, so exactly one does. */
static enum trial try_signalled_once(void)
{
    sigset_t tick, before;
    sigemptyset(&tick);
    sigaddset(&tick, SIGUSR2);
    signal(SIGUSR2, on_tick);
    sigprocmask(SIG_BLOCK, &tick, &before);
    start_ticking(SIGUSR2, 1 + random() % 100, 0);
    long ticks_before = ticks;
    long result = random() % 2 ? epoll_pwait(epoll_fd, &event, 1, LONG_MS, &no_signals)
                               : sigsuspend(&no_signals);
    enum trial outcome = interrupted(result, ticks_before);
    timer_delete(ticker);
    sigprocmask(SIG_SETMASK, &before, &tick);
    return outcome ?: judge(sigismember(&tick, SIGUSR2));
}

static enum trial try_signalled_write(void)
{
    long before = ticks;
    ssize_t result = write(near_fd, pattern, LARGE);
    return judge(result > 0 && ticks > before && read(far_fd, received, LARGE) == result &&
                 memcmp(received, pattern, (size_t)result) == 0);
}

static const struct kind waits[] = {
    {"wait in epoll", try_epoll, NULL, NULL},
    {"wait in epoll with a mask", try_epoll_masked, NULL, NULL},
    {"wait in epoll among ignored signals", try_epoll, start_pestering, end_pestering},
    {"wait in sigtimedwait", try_sigtimedwait, NULL, NULL},
    {"wait in semtimedop", try_semtimedop, make_semaphore, remove_semaphore},
    {"wait in nanosleep", try_nanosleep, NULL, NULL},
    {"wait in poll", try_poll, NULL, NULL},
    {"wait in select", try_select, NULL, NULL},
    {"wait in futex", try_futex, NULL, NULL},
    {"wait in recv", try_timed_recv, open_timed, close_both},
    {"wait in accept", try_timed_accept, open_listener, close_both},
    {"wait in connect", try_timed_connect, open_full_listener, close_both},
    {"wait in io_getevents", try_io_getevents, NULL, NULL},
    {"wait in io_uring_enter", try_io_uring, NULL, NULL},
    {"wait in flock and wait4", try_flock_and_wait, NULL, NULL},
    {"fallocate", try_fallocate, NULL, NULL},
    {"real signal in epoll", try_signalled_epoll, catch_ticks, stop_ticks},
    {"real signal under a mask", try_signalled_once, NULL, NULL},
    {"real signal in write", try_signalled_write, catch_ticks, stop_ticks},
};
