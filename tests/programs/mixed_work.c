/* mixed_work ROUNDS: spends its CPU time in four ways, of which a ptrace sample has to treat each
 * differently, and prints each function's share of it as JSON. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static char buffer[4 << 20];
static int random_fd, null_fd;

static KEEP_APART void computes(void)
{
    for (long steps = 8000000 + random() % 8000000; steps > 0; steps--)
        __asm__ volatile("");
}

static KEEP_APART void makes_brief_calls(void)
{
    for (long calls = 5000 + random() % 5000; calls > 0; calls--)
        if (write(null_fd, buffer, 1) != 1)
            abort();
}

static KEEP_APART void makes_a_long_call(void)
{
    if (read(random_fd, buffer, sizeof buffer) != sizeof buffer)
        abort();
}

static KEEP_APART void works_between_sleeps(void)
{
    for (int nap = 0; nap < 5; nap++) {
        usleep(1000);
        for (long steps = 1000000 + random() % 1000000; steps > 0; steps--)
            __asm__ volatile("");
    }
}

int main(int argc, char **argv)
{
    struct {
        const char *name;
        void (*run)(void);
        long used_us;
    } parts[] = {{"computes", computes, 0},
                 {"makes_brief_calls", makes_brief_calls, 0},
                 {"makes_a_long_call", makes_a_long_call, 0},
                 {"works_between_sleeps", works_between_sleeps, 0}};
    random_fd = open("/dev/urandom", O_RDONLY);
    null_fd = open("/dev/null", O_WRONLY);
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--)
        for (size_t i = 0; i < 4; i++) {
            long before_us = cpu_time_us();
            parts[i].run();
            parts[i].used_us += cpu_time_us() - before_us;
        }
    double total_us = (double)cpu_time_us();
    for (size_t i = 0; i < 4; i++)
        printf("%s\"%s\": %.4f", i ? ", " : "{", parts[i].name,
               (double)parts[i].used_us / total_us);
    puts("}");
    return 0;
}
