/* For a fuzzer that needs several values: takes them off the front of its input. */
#pragma once

#include <sys/param.h>

#include "fuzz.h"

struct input {
    const uint8_t *next;
    size_t left;
};

/* What the input lacks is zeroes. */
static inline void take_into(struct input *in, void *value, size_t size)
{
    size_t taken = MIN(size, in->left);
    memcpy(memset(value, 0, size), in->next, taken);
    in->next += taken;
    in->left -= taken;
}

static inline uint64_t take_number(struct input *in, size_t bytes)
{
    uint64_t value = 0;
    take_into(in, &value, bytes);
    return value;
}

/* In a block of exactly that size, so that the sanitizer sees a read past its end. */
static inline void *take_copy(struct input *in, size_t size)
{
    void *copy = xmalloc(size);
    take_into(in, copy, size);
    return copy;
}
