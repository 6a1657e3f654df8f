/* On one CPU, starts 20 children and 20 threads in turn, and calls work() once in each and once
 * after each: 80 calls. With an argument, it first says "ready" and waits for that file. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

KEEP_APART void *work(void *argument)
{
    return argument;
}

static int start_many(void)
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        if (fork() == 0)
            _exit(work(NULL) != NULL);
        wait(NULL);
        work(NULL);
        if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
            return 1;
        work(NULL);
    }
    return 0;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        while (access(argv[1], F_OK) < 0)
            usleep(1000);
    }
    return start_many();
}
