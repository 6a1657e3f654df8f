/* Calls work(i, -5) N times in each of: the main thread, a new thread, a child, and a child after
 * exec. With a second argument, it first says "ready" and waits for SIGUSR1. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: sys/sdt.h chose the name */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
static long calls;

KEEP_APART long work(long number, long change)
{
    return number + change;
}

static void *run(void *unused)
{
    for (long i = 0; i < calls; i++) {
        int result = (int)work(i, -5);
        if (shop_sale_semaphore) {
            STAP_PROBE2(shop, sale, result, 7);
            STAP_PROBE1(shop, sale, i);
        }
    }
    return unused;
}

static void wait_for_signal(void)
{
    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&set, &number);
}

int main(int argc, char **argv)
{
    calls = strtol(argv[1], NULL, 10);
    if (argc > 2 && strcmp(argv[2], "alone") == 0)
        return run(NULL) != NULL;
    if (argc > 2)
        wait_for_signal();
    run(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL))
        return 1;
    pid_t child = fork();
    if (child == 0) {
        run(NULL);
        execl(argv[0], argv[0], argv[1], "alone", NULL);
        return 1;
    }
    int status;
    return child < 0 || waitpid(child, &status, 0) < 0 || status;
}
