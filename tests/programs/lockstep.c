/* In a thread of a child process, repeats every millisecond by the clock: 30% in one function and
 * 70% in another. Prints the share of the CPU time that the first really had. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static inline long phase_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_nsec / 1000 % 1000;
}

static inline void pause_briefly(void)
{
    for (int i = 0; i < 3000; i++)
        __asm__ volatile("");
}

KEEP_APART long early_phase(void)
{
    long rounds = 0;
    for (; phase_us() < 300; rounds++)
        pause_briefly();
    return rounds;
}

KEEP_APART long late_phase(void)
{
    long rounds = 0;
    for (; phase_us() >= 300; rounds++)
        pause_briefly();
    return rounds;
}

static void *cycle(void *unused)
{
    long early_us = 0, start_us = cpu_time_us(), now_us = start_us;
    while (now_us < start_us + 1500000) {
        early_phase();
        early_us += cpu_time_us() - now_us;
        late_phase();
        now_us = cpu_time_us();
    }
    printf("%f\n", (double)early_us / (double)(now_us - start_us));
    return unused;
}

int main(void)
{
    pthread_t thread;
    if (fork() == 0) {
        pthread_create(&thread, NULL, cycle, NULL);
        pthread_join(thread, NULL);
    }
    wait(NULL);
    return 0;
}
