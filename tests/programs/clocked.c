/* clocked [CUE]: one request that computes, allocates and naps, with a log of it on the program's
 * own clock in requests.log. With CUE, it begins once that file exists. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "cst.h"

static long long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void work(void)
{
    for (int i = 0; i < 20; i++) {
        void *volatile block = malloc(4 << 20);
        free(block);
    }
    long long end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + 100000000;
    while (read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    while (argc > 1 && access(argv[1], F_OK) != 0)
        usleep(1000);
    long long begin_ns = read_ns(CLOCK_MONOTONIC);
    cst_request_begin(7);
    work();
    cst_span_begin("nap");
    usleep(300000);
    cst_span_end();
    cst_request_end();
    FILE *log = fopen("requests.log", "w");
    fprintf(log, "%ld %lld %lld 7\n", syscall(SYS_gettid), begin_ns, read_ns(CLOCK_MONOTONIC));
    return fclose(log);
}
