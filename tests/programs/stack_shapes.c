/* stack_shapes SHAPE [N]: spends 300 ms under a stack that is hard to unwind in one known way. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

enum {
    RUN_MS = 300
};

/* Keeps the call before it from becoming a jump. */
#define NOT_A_TAIL_CALL __asm__ volatile("")

BURNER(innermost)

KEEP_APART void descend(long depth)
{
    volatile char locals[200];
    locals[0] = 1;
    if (depth > 1)
        descend(depth - 1);
    else
        innermost(RUN_MS);
    locals[1] = locals[0];
}

KEEP_APART void frameless_leaf(void)
{
    for (int i = 0; i < 400000; i++)
        __asm__ volatile("");
}

KEEP_APART void calls_leaf(void)
{
    for (long until = cpu_time_us() + RUN_MS * 1000L; cpu_time_us() < until;)
        frameless_leaf();
}

KEEP_APART void handler(int number)
{
    innermost(RUN_MS + number);
    NOT_A_TAIL_CALL;
}

KEEP_APART void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    NOT_A_TAIL_CALL;
}

KEEP_APART _Noreturn void never_returns(void)
{
    innermost(RUN_MS);
    exit(0);
}

KEEP_APART void ends_in_a_call(void)
{
    never_returns();
}

KEEP_APART void realigned(long bytes)
{
    _Alignas(256) volatile char aligned[256];
    volatile char *variable = alloca(bytes);
    variable[0] = aligned[0] = 1;
    innermost(RUN_MS);
    variable[0] = aligned[0];
}

/* Of its large buffer it writes only the first byte, so the pages above that never exist. */
KEEP_APART void mostly_untouched(void)
{
    volatile char buffer[32768];
    buffer[0] = 1;
    innermost(RUN_MS);
    buffer[1] = buffer[0];
}

/* Its table says that the return address is found by operation 1, which DWARF does not have. */
KEEP_APART void damaged_table(void)
{
#if defined(__GCC_HAVE_DWARF2_CFI_ASM) && defined(__x86_64__)
    __asm__ volatile(".cfi_escape 0x10, 16, 1, 1" ::: "memory");
#elif defined(__GCC_HAVE_DWARF2_CFI_ASM)
    __asm__ volatile(".cfi_escape 0x10, 30, 1, 1" ::: "memory");
#endif
    innermost(RUN_MS);
    NOT_A_TAIL_CALL;
}

KEEP_APART void reads_the_clock(void)
{
    struct timespec now;
    for (long until = cpu_time_us() + RUN_MS * 1000L; cpu_time_us() < until;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    long n = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "deep") == 0)
        descend(n);
    else if (strcmp(argv[1], "leaf") == 0)
        calls_leaf();
    else if (strcmp(argv[1], "signal") == 0)
        interrupted();
    else if (strcmp(argv[1], "last-call") == 0)
        ends_in_a_call();
    else if (strcmp(argv[1], "realigned") == 0)
        realigned(n);
    else if (strcmp(argv[1], "untouched") == 0)
        mostly_untouched();
    else if (strcmp(argv[1], "damaged") == 0)
        damaged_table();
    else
        reads_the_clock();
    NOT_A_TAIL_CALL;
    return 0;
}
