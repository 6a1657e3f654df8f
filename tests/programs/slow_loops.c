/* slow_loops NAME: runs a small loop with one known cause of slowness, or its fix.
 * They are written as anyone would write them, so that the compiler has its way with them. The
 * guilty line ends in a comment that names the case. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

enum {
    BIG = 1 << 24,   /* words: 128 MiB, more than a cache holds */
    SMALL = 1 << 10, /* in the first level */
    BYTES = 1 << 18, /* too many for a predictor to learn */
    SIDE = 4096,
    M = 1000000,
};

#define LOOP(name) KEEP_APART static uint64_t name(const uint64_t *words, const long n)
#define EACH(i, count) for (long i = 0; i < (count); i++) /* NOLINT(bugprone-macro-parentheses) */
#define SCRAMBLE(i) (((uint64_t)(i)*0x9e3779b97f4a7c15) >> 40)
#define A_BRANCH() __asm__ volatile("")

static uint8_t bytes[BYTES];
static double reals[SMALL];
static volatile uint64_t modulus = 1000003;

/* clang-format off */
LOOP(list_walk) {
    uint64_t at = 0;
    EACH(i, n)
        at = words[at]; /* list_walk short_list_walk */
    return at;
}
LOOP(gather) {
    uint64_t sum = 0;
    EACH(i, n)
        sum += words[SCRAMBLE(i)]; /* gather */
    return sum;
}
LOOP(by_columns) {
    uint64_t sum = 0;
    EACH(column, n)
        EACH(row, SIDE)
            sum ^= words[row * SIDE + column % SIDE]; /* by_columns */
    return sum;
}
LOOP(by_rows) {
    uint64_t sum = 0;
    EACH(row, n)
        EACH(column, SIDE)
            sum ^= words[row % 16 * SIDE + column];
    return sum;
}
LOOP(search) {
    uint64_t sum = 0;
    EACH(i, n) {
        uint64_t key = SCRAMBLE(i * i) % SMALL, low = 0, high = SMALL;
        while (low < high) {
            uint64_t middle = (low + high) / 2;
            if (words[middle] < key) { /* search */
                low = middle + 1;
                A_BRANCH();
            } else
                high = middle;
        }
        sum += low;
    }
    return sum;
}
LOOP(probe) {
    uint64_t sum = 0;
    EACH(i, n) {
        uint64_t slot = SCRAMBLE(i);
        while (words[slot] % 64 == 0) /* probe */
            slot = (slot + 1) % BIG;
        sum += slot;
    }
    return sum;
}
LOOP(filter) {
    uint64_t sum = words[0];
    EACH(lap, n)
        EACH(i, BYTES)
            if (bytes[i] >= 128) { /* filter */
                sum += bytes[i];
                A_BRANCH();
            }
    return sum;
}
LOOP(dispatch) {
    uint64_t a = words[0], b = 1;
    EACH(i, n)
        switch (bytes[i & (BYTES - 1)] / 32) { /* dispatch */
        case 0: a += 3; break;
        case 1: b ^= 5; break;
        case 2: a -= b; break;
        case 3: b += 7; break;
        case 4: a ^= 9; break;
        case 5: b <<= 1; break;
        case 6: a >>= 1; break;
        default: b++;
        }
    return a + b;
}
LOOP(modulo) {
    uint64_t sum = words[0], m = modulus;
    EACH(i, n)
        sum += (uint64_t)i % m; /* modulo */
    return sum;
}
LOOP(mask) {
    uint64_t sum = words[0], m = modulus;
    EACH(i, n)
        sum += (uint64_t)i & m;
    return sum;
}
LOOP(power) {
    uint64_t x = words[0] + 2, m = modulus;
    EACH(i, n)
        x = x * 7 % m; /* power */
    return x;
}
LOOP(roots) {
    double sum = (double)words[0];
    EACH(lap, n)
        EACH(i, SMALL)
            sum += sqrt(reals[i]); /* roots */
    return (uint64_t)sum;
}
LOOP(real_sum) {
    double sum = (double)words[0];
    EACH(lap, n)
        EACH(i, SMALL)
            sum += reals[i]; /* real_sum */
    return (uint64_t)sum;
}
LOOP(lcg) {
    uint64_t x = words[0], factor = modulus;
    EACH(i, n)
        x = x * factor + 1442695040888963407; /* lcg */
    return x;
}
LOOP(crc) {
    uint64_t sum = 0;
    EACH(i, n)
        sum = words[(sum ^ bytes[i & 1023]) & 255] ^ (sum >> 8); /* crc */
    return sum;
}
LOOP(stream) {
    uint64_t sum = 0;
    EACH(lap, n)
        EACH(i, BYTES)
            sum += (uint64_t)((const uint8_t *)words)[lap % 512 * BYTES + i];
    return sum;
}
#ifdef __x86_64__
#define BODY(times) __asm__ volatile(".rept " #times "\nmovabs $1 << 60, %%rax\n.endr" ::: "rax")
#else
#define BODY(times) __asm__ volatile(".rept " #times " * 2\nnop\n.endr")
#endif
LOOP(huge_body) {
    EACH(i, n)
        BODY(20000); /* huge_body */
    return words[0];
}
LOOP(small_body) {
    EACH(i, n)
        BODY(100);
    return words[0];
}
/* clang-format on */

/* `words` is one cycle through all of them in a scattered order, or counts up. */
static const struct loop {
    const char *name;
    uint64_t (*run)(const uint64_t *words, long n);
    long n, words;
    enum {
        SCATTERED,
        SORTED,
        PATTERNED
    } order;
} loops[] = {
    {"list_walk", list_walk, 2L * M, BIG, SCATTERED},
    {"short_list_walk", list_walk, 100L * M, SMALL, SCATTERED},
    {"gather", gather, 20L * M, BIG, SCATTERED},
    {"by_columns", by_columns, SIDE, BIG, SCATTERED},
    {"by_rows", by_rows, 4L * SIDE, 16L * SIDE, SCATTERED},
    {"search", search, 2L * M, SMALL, SORTED},
    {"probe", probe, 10L * M, BIG, SCATTERED},
    {"filter", filter, 120, SMALL, SCATTERED},
    {"sorted_filter", filter, 200, SMALL, SORTED},
    {"patterned_filter", filter, 200, SMALL, PATTERNED},
    {"dispatch", dispatch, 15L * M, SMALL, SCATTERED},
    {"sorted_dispatch", dispatch, 20L * M, SMALL, SORTED},
    {"modulo", modulo, 50L * M, SMALL, SCATTERED},
    {"mask", mask, 60L * M, SMALL, SCATTERED},
    {"power", power, 30L * M, SMALL, SCATTERED},
    {"roots", roots, 30000, SMALL, SCATTERED},
    {"real_sum", real_sum, 100000, SMALL, SCATTERED},
    {"lcg", lcg, 80L * M, SMALL, SCATTERED},
    {"crc", crc, 40L * M, SMALL, SCATTERED},
    {"stream", stream, 512, BIG, SORTED},
    {"huge_body", huge_body, 10000, SMALL, SORTED},
    {"small_body", small_body, 4L * M, SMALL, SORTED},
};

int main(int argc, char **argv)
{
    const struct loop *loop = loops, *end = loops + sizeof(loops) / sizeof(*loops);
    while (loop < end && (argc != 2 || strcmp(loop->name, argv[1]) != 0))
        loop++;
    if (loop == end)
        return 2;
    uint64_t *words = malloc((size_t)loop->words * sizeof(*words)), state = 1;
    if (!words)
        return 1;
    EACH(i, loop->words)
    words[i] = (uint64_t)(loop->order == SORTED ? i : (i * 1664525 + 12345) & (loop->words - 1));
    EACH(i, BYTES)
    {
        state = state * 6364136223846793005 + 1442695040888963407;
        bytes[i] = loop->order == SCATTERED ? (uint8_t)(state >> 56)
                   : loop->order == SORTED  ? (uint8_t)(i / (BYTES / 256))
                                            : bytes[i % 61] | (i < 61 ? (uint8_t)(state >> 56) : 0);
        reals[i % SMALL] = (double)(state >> 20);
    }
    printf("%llu\n", (unsigned long long)loop->run(words, loop->n));
    free(words);
    return 0;
}
