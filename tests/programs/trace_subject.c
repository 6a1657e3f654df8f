/* Things to trace. After "ready", a mode marked * waits for a byte on its standard input.
 *   calls N *   N getppid calls, "sent", another wait, and 10 more calls
 *   cpus N      N calls of close(-2 - i), moving to the next CPU every 100
 *   marks       a request with nested spans, under awkward names
 *   sleep *     a mark, and then a wait for the end of the input
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <cst.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void say_and_wait(const char *word)
{
    puts(word);
    fflush(stdout);
    getchar();
}

static void call_getppid(long count)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
}

static void wander(long count)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int cpu = 0;
    for (long i = 0; i < count; i++) {
        if (i % 100 == 0) {
            do
                cpu = (cpu + 1) % CPU_SETSIZE;
            while (!CPU_ISSET(cpu, &allowed));
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
        close((int)(-2 - i));
    }
}

static void make_marks(void)
{
    prctl(PR_SET_NAME, "a\"b\n\xff");
    cst_request_begin(UINT64_MAX);
    cst_span_begin("outer");
    cst_span_begin("in\"ner\n");
    cst_mark("\033[2J");
    cst_span_end();
    cst_span_end();
    cst_request_end();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(mode, "calls") == 0) {
        say_and_wait("ready");
        call_getppid(count);
        say_and_wait("sent");
        call_getppid(10);
    } else if (strcmp(mode, "cpus") == 0) {
        wander(count);
    } else if (strcmp(mode, "marks") == 0) {
        make_marks();
    } else if (strcmp(mode, "sleep") == 0) {
        cst_mark("dozing");
        say_and_wait("ready");
    } else {
        return 2;
    }
    return 0;
}
