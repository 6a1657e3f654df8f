/* Calls relay(), which ends in a tail call, with 1 and 2. With COROUTINES, each call is on a stack
 * of its own, and the first returns while the second is still under way. */
#include <stdio.h>
#include <ucontext.h>

#include "burn.h"

#ifdef COROUTINES
static ucontext_t contexts[3];
#endif

KEEP_APART int triple(int number)
{
#ifdef COROUTINES
    swapcontext(&contexts[number], contexts);
#endif
    return 3 * number;
}

KEEP_APART int relay(int number)
{
    return triple(number);
}

static void first(void)
{
    printf("first %d\n", relay(1));
}

static void second(void)
{
    printf("second %d\n", relay(2));
}

int main(void)
{
#ifdef COROUTINES
    static char stacks[3][1 << 16];
    for (int i = 1; i <= 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof *stacks};
        contexts[i].uc_link = contexts;
        makecontext(&contexts[i], i == 1 ? first : second, 0);
    }
    for (int turn = 0; turn < 4; turn++)
        swapcontext(contexts, &contexts[1 + turn % 2]);
#else
    first();
    second();
#endif
    return 0;
}
