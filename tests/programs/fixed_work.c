/* A fixed amount of work, in recursion and in libc, that times itself: argv[1] rounds of about a
 * millisecond. Its last act is to print when it began and ended, on CLOCK_MONOTONIC. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

enum {
    WORDS = 4000,
    WORD_BYTES = 16
};

static char words[WORDS][WORD_BYTES];

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(a, b);
}

KEEP_APART void sort_words(unsigned seed)
{
    for (int i = 0; i < WORDS; i++)
        snprintf(words[i], WORD_BYTES, "%x", (unsigned)rand_r(&seed));
    qsort(words, WORDS, WORD_BYTES, compare_words);
}

KEEP_APART void descend(int depth, unsigned seed)
{
    if (depth)
        descend(depth - 1, seed);
    else
        sort_words(seed);
    __asm__ volatile(""); /* keeps the calls above from becoming jumps */
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    long long start_ns = now_ns();
    for (long round = 0; round < rounds; round++)
        descend(10 + (int)(round % 3) * 5, (unsigned)round);
    dprintf(STDOUT_FILENO, "{\"start_ns\": %lld, \"end_ns\": %lld}\n", start_ns, now_ns());
    return 0;
}
