/* brief_tasks thread|process|inline COUNT PARSE_US RENDER_US: serves COUNT requests, each in a new
 * thread, in a new process or in the main thread. Prints the true shares of the CPU time as JSON.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static struct step {
    long length_us, spent_us;
} * steps; /* shared with the children */

static inline __attribute__((always_inline)) void work(struct step *step)
{
    long start_us = cpu_time_us();
    while (cpu_time_us() < start_us + step->length_us)
        for (int i = 0; i < 40000; i++)
            __asm__ volatile("");
    step->spent_us += cpu_time_us() - start_us;
}

KEEP_APART void parse(void)
{
    work(&steps[0]);
}

KEEP_APART void render(void)
{
    work(&steps[1]);
}

static void *serve(void *unused)
{
    parse();
    render();
    return unused;
}

static void serve_in(const char *mode)
{
    pthread_t thread;
    if (strcmp(mode, "inline") == 0) {
        serve(NULL);
    } else if (strcmp(mode, "thread") == 0) {
        if (pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL))
            abort();
    } else if (fork() == 0) {
        serve(NULL);
        _exit(0);
    } else if (wait(NULL) < 0) {
        abort();
    }
}

static double used_us(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    steps =
        mmap(NULL, 2 * sizeof *steps, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc != 5 || steps == MAP_FAILED)
        return 2;
    steps[0].length_us = strtol(argv[3], NULL, 10);
    steps[1].length_us = strtol(argv[4], NULL, 10);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        serve_in(argv[1]);
    double whole_us = used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN);
    printf("{\"parse\": %f, \"render\": %f}\n", (double)steps[0].spent_us / whole_us,
           (double)steps[1].spent_us / whole_us);
    return 0;
}
