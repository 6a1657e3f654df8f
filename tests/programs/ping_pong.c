/* Two threads on one CPU pass a byte back and forth through pipes, as fast as they can.
 *
 * usage: ping_pong ROUNDS [STALLS [CALM_MS]]
 *
 * After every ROUNDS, the first thread waits 300 ms for a lock that a third thread holds. After the
 * last of those it sleeps for CALM_MS, and stalls once more. It prints the start and the length of
 * each stall in nanoseconds, and at the end the seconds that the rounds took.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "ping_pong.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t taken;

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *hold_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&taken);
    usleep(300000);
    pthread_mutex_unlock(&lock);
    return unused;
}

__attribute__((noinline)) static void stall(void)
{
    pthread_t holder;
    pthread_create(&holder, NULL, hold_lock, NULL);
    pthread_barrier_wait(&taken);
    long long start_ns = now_ns();
    pthread_mutex_lock(&lock);
    printf("%lld %lld\n", start_ns, now_ns() - start_ns);
    pthread_mutex_unlock(&lock);
    pthread_join(holder, NULL);
}

static long long timed_play(long rounds)
{
    long long start_ns = now_ns();
    play(rounds);
    return now_ns() - start_ns;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !start_partner())
        return 2;
    pthread_barrier_init(&taken, NULL, 2);
    long long played_ns = timed_play(atol(argv[1]));
    for (int stalls = argc > 2 ? atoi(argv[2]) : 0; stalls > 0; stalls--) {
        stall();
        played_ns += timed_play(atol(argv[1]));
    }
    if (argc > 3) {
        usleep(atoi(argv[3]) * 1000);
        stall();
    }
    printf("%.4f\n", (double)played_ns / 1e9);
    return 0;
}
