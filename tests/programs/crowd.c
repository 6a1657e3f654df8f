/* crowd N: starts N threads that sleep, prints "ready", and then keeps one more busy. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

BURNER(the_busy_one)

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, &small, sleep_for_ever, NULL) != 0)
            return 1;
    }
    puts("ready");
    fflush(stdout);
    the_busy_one(60000);
    return 0;
}
