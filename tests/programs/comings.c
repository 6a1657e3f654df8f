/* A light workload in which nothing lasts: ten times a second, two threads start, stall for 150 ms
 * on a timer and on a lock, and end; a child is forked; and every fifth child runs another program.
 * It goes on until it is killed. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
    ROUND_US = 100000,
    STALL_US = 150000
};

BURNER(work)

static void *wait_for_lock(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

static void *hold_lock(void *unused)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t waiter;
    pthread_mutex_lock(&lock);
    if (pthread_create(&waiter, NULL, wait_for_lock, &lock) != 0)
        abort();
    usleep(STALL_US);
    pthread_mutex_unlock(&lock);
    pthread_join(waiter, NULL);
    return unused;
}

static void start_child(long round)
{
    if (fork() != 0)
        return;
    if (round % 5 == 0)
        execlp("sleep", "sleep", "0.3", NULL);
    work(1);
    _exit(0);
}

int main(void)
{
    for (long round = 0;; round++) {
        pthread_t holder;
        if (pthread_create(&holder, NULL, hold_lock, NULL) != 0)
            abort();
        pthread_detach(holder);
        start_child(round);
        work(1);
        usleep(ROUND_US);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}
