/* waiters CASE: threads that wait in known places, for known reasons. It makes no marks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

#define NOT_A_TAIL_CALL __asm__ volatile("")

enum {
    ROUNDS = 3,
    HOLD_US = 500000,
    NAPS = 100,
    NAP_US = 2000
};

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int to_waiter[2], to_holder[2];

static void tell(const int *pipe_ends)
{
    if (write(pipe_ends[1], "", 1) != 1)
        abort();
}

static void await(const int *pipe_ends)
{
    char byte;
    if (read(pipe_ends[0], &byte, 1) != 1)
        abort();
}

BURNER(do_work)

KEEP_APART void hold_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    tell(to_waiter);
    usleep(HOLD_US);
    pthread_mutex_unlock(mutex);
    NOT_A_TAIL_CALL;
}

KEEP_APART void take_lock(pthread_mutex_t *mutex)
{
    volatile char uninitialised[300]; /* keeps what earlier, deeper calls left on the stack */
    uninitialised[0] = 0;
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    uninitialised[1] = uninitialised[0];
}

KEEP_APART void *holder(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    for (int round = 0; round < ROUNDS; round++) {
        hold_lock(&first);
        await(to_holder);
    }
    return unused;
}

KEEP_APART void *middle(void *unused)
{
    prctl(PR_SET_NAME, "middle");
    await(to_waiter);
    pthread_mutex_lock(&second);
    tell(to_holder);
    take_lock(&first);
    pthread_mutex_unlock(&second);
    NOT_A_TAIL_CALL;
    return unused;
}

KEEP_APART void *first_holder(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    hold_lock(&first);
    NOT_A_TAIL_CALL;
    return unused;
}

KEEP_APART void *napping_holder(void *unused)
{
    pthread_mutex_lock(&second);
    hold_lock(&first);
    for (int nap = 0; nap < NAPS; nap++)
        usleep(NAP_US);
    pthread_mutex_unlock(&second);
    NOT_A_TAIL_CALL;
    return unused;
}

KEEP_APART void *heartbeat(void *unused)
{
    for (;;)
        usleep(300000);
    return unused;
}

KEEP_APART void *idle_worker(void *unused)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&own);
    for (;;)
        pthread_cond_wait(&never, &own);
    return unused;
}

KEEP_APART void *event_loop(void *unused)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    NOT_A_TAIL_CALL;
    return unused;
}

KEEP_APART void back_off(void)
{
    usleep(HOLD_US);
    NOT_A_TAIL_CALL;
}

static void start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc < 2 || pipe(to_waiter) < 0 || pipe(to_holder) < 0)
        return 2;
    if (strcmp(argv[1], "mutex") == 0) {
        start(heartbeat);
        start(idle_worker);
        start(event_loop);
        start(holder);
        for (int round = 0; round < ROUNDS; round++) {
            await(to_waiter);
            do_work(0);
            take_lock(&first);
            tell(to_holder);
        }
    } else if (strcmp(argv[1], "chain") == 0) {
        start(first_holder);
        start(middle);
        await(to_holder);
        take_lock(&second);
    } else if (strcmp(argv[1], "naps") == 0) {
        start(napping_holder);
        await(to_waiter);
        take_lock(&second);
    } else if (strcmp(argv[1], "back-off") == 0) {
        do_work(300);
        back_off();
    } else if (strcmp(argv[1], "stuck") == 0) {
        pthread_mutex_lock(&first);
        puts("ready");
        fflush(stdout);
        take_lock(&first);
    } else {
        do_work(strtol(argv[1], NULL, 10));
    }
    return 0;
}
