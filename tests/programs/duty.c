/* duty TURNS NAPS: two threads, one after the other, run the same loop for TURNS turns. The second
 * sleeps NAPS times on the way, so a kernel that steers towards a rate gives it other periods. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static long turns, naps;

KEEP_APART void steady_work(long count)
{
    while (count--)
        __asm__ volatile("");
}

KEEP_APART void bursty_work(long count)
{
    while (count--)
        __asm__ volatile("");
}

static void *steady(void *unused)
{
    steady_work(turns);
    return unused;
}

static void *bursty(void *unused)
{
    for (long i = 0; i < naps; i++) {
        bursty_work(turns / naps);
        usleep(1000);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    turns = strtol(argv[1], NULL, 10);
    naps = strtol(argv[2], NULL, 10);
    pthread_t thread;
    return pthread_create(&thread, NULL, steady, NULL) || pthread_join(thread, NULL) ||
           pthread_create(&thread, NULL, bursty, NULL) || pthread_join(thread, NULL);
}
