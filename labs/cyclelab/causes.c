/* Four slow loops and their fixes. See causes.h. */
#include "causes.h"

#include "platform.h"

/* No instruction, but the compiler must have the value in a register here and forgets what it knew
 * of it. So it cannot vectorise a loop, solve it by algebra, or turn a branch into arithmetic. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* Later loads stay after the one that fetched the value: a line's first load is the one to miss. */
#define IN_ORDER(value) __asm__ volatile("" : "+r"(value) : : "memory")

/* Unrolled, one guilty instruction would become several, each with a part of the blame. */
#ifdef __clang__
#define NOT_UNROLLED _Pragma("clang loop unroll(disable)")
#else
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#endif

/* A short loop can take twice as long across two cache lines. So other code must not shift it. */
#define KERNEL PROFILED __attribute__((aligned(64)))

#define HASH_FACTOR UINT64_C(0x5851f42d4c957f2d)

const char cause_file[] = __FILE__;

/* The next address is not known until this load is back from memory, so no two misses overlap. */
const int chase_line = __LINE__ + 8;
KERNEL uint64_t kernel_chase(const struct kernel_input *input)
{
    const struct node *node = input->list;
    uint64_t sum = 0;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t left = input->steps; left > 0; left--) {
        const struct node *next = node->next; /* the cause */
        IN_ORDER(next);
        sum += node->value;
        node = next;
    }
    return sum;
}

/* Sixteen values to a cache line, at addresses that the processor sees coming. */
KERNEL uint64_t kernel_chase_fixed(const struct kernel_input *input)
{
    const uint32_t *values = input->values;
    uint64_t sum = 0, steps = input->steps, last = input->nodes - 1;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t step = 0; step < steps; step++) {
        sum += values[step & last];
        OPAQUE(sum);
    }
    return sum;
}

/* The bytes are random, so any predictor guesses wrong half of the time. */
const int branch_line = __LINE__ + 9;
KERNEL uint64_t kernel_branch(const struct kernel_input *input)
{
    const uint8_t *bytes = input->bytes;
    uint64_t sum = 0, steps = input->steps;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t step = 0; step < steps; step++) {
        uint64_t byte = bytes[step % RANDOM_BYTES];
        if (byte & 1) { /* the cause */
            sum += byte;
            OPAQUE(sum);
        }
    }
    return sum;
}

/* Adds every byte, or zero in its place: more instructions, and nothing to guess. */
KERNEL uint64_t kernel_branch_fixed(const struct kernel_input *input)
{
    const uint8_t *bytes = input->bytes;
    uint64_t sum = 0, steps = input->steps;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t step = 0; step < steps; step++) {
        uint64_t byte = bytes[step % RANDOM_BYTES];
        uint64_t ones_if_odd = -(byte & 1);
        OPAQUE(ones_if_odd);
        sum += byte & ones_if_odd;
    }
    return sum;
}

/* No division needs another's result. They queue all the same, for the one divider. */
const int divide_line = __LINE__ + 8;
KERNEL uint64_t kernel_divide(const struct kernel_input *input)
{
    uint32_t divisor = input->divisor;
    uint64_t sum = 0;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t left = input->steps; left > 0; left--) {
        sum += (uint32_t)left / divisor; /* the cause */
        OPAQUE(sum);
    }
    return sum;
}

/* Divides once, and multiplies by the reciprocal. 64 bits of it are exact for 32-bit numbers. */
KERNEL uint64_t kernel_divide_fixed(const struct kernel_input *input)
{
    uint64_t reciprocal = UINT64_MAX / input->divisor + 1;
    uint64_t sum = 0;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t left = input->steps; left > 0; left--) {
        sum += (uint64_t)(((__uint128_t)reciprocal * (uint32_t)left) >> 64);
        OPAQUE(sum);
    }
    return sum;
}

/* Hashes a countdown. Each multiplication waits for the last, and the multiplier mostly idles. */
const int chain_line = __LINE__ + 7;
KERNEL uint64_t kernel_chain(const struct kernel_input *input)
{
    uint64_t hash = 0;
    KEEP_FRAME();
    NOT_UNROLLED
    for (uint64_t left = input->steps; left > 0; left--) {
        hash = hash * HASH_FACTOR + left; /* the cause */
        OPAQUE(hash);
    }
    return hash;
}

/* The same polynomial as eight chains, which overlap. Each takes every eighth number. */
KERNEL uint64_t kernel_chain_fixed(const struct kernel_input *input)
{
    enum {
        CHAINS = 8
    };
    uint64_t part[CHAINS] = {0}, leap = 1, hash = 0, left = input->steps;
    KEEP_FRAME();
    for (int i = 0; i < CHAINS; i++)
        leap *= HASH_FACTOR;
    NOT_UNROLLED
    for (; left >= CHAINS; left -= CHAINS) {
        _Pragma("GCC unroll 8") for (int i = 0; i < CHAINS; i++)
        {
            part[i] = part[i] * leap + (left - (uint64_t)i);
            OPAQUE(part[i]);
        }
    }
    _Pragma("GCC unroll 8") for (int i = 0; i < CHAINS; i++) hash = hash * HASH_FACTOR + part[i];
    for (; left > 0; left--)
        hash = hash * HASH_FACTOR + left;
    return hash;
}
