/* Waits and works in known places, and prints the microseconds that it measured in each.
 * With an argument, it only sleeps, in two threads, until it is killed. */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static long now_us(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Elapsed time less CPU time. */
static long waited_us(void)
{
    return now_us(CLOCK_MONOTONIC) - now_us(CLOCK_THREAD_CPUTIME_ID);
}

#define WAIT_SITE(name, action)       \
    KEEP_APART static long name(void) \
    {                                 \
        long start = waited_us();     \
        action;                       \
        return waited_us() - start;   \
    }

WAIT_SITE(often, usleep(200))
WAIT_SITE(seldom, usleep(200))
WAIT_SITE(near_tick, usleep(1500))
WAIT_SITE(long_sleep, usleep(200000))
WAIT_SITE(take_lock, pthread_mutex_lock(&mutex))

KEEP_APART static void work(void)
{
    for (volatile long i = 0; i < 100000000; i++)
        continue;
}

static void *contend(void *unused)
{
    prctl(PR_SET_NAME, "contender");
    printf("take_lock %ld\n", take_lock());
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    long start = now_us(CLOCK_MONOTONIC), totals[3] = {0};
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, contend, NULL);
    if (argc > 1)
        for (;;)
            pause();
    printf("long_sleep %ld\n", long_sleep());
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    for (int i = 0; i < 800; i++) {
        totals[0] += often() + often() + often();
        totals[1] += seldom();
        totals[2] += i % 4 ? 0 : near_tick();
    }
    work();
    printf("often %ld\nseldom %ld\nnear_tick %ld\nlife %ld\n", totals[0], totals[1], totals[2],
           now_us(CLOCK_MONOTONIC) - start);
    return 0;
}
