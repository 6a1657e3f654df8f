/* What the readers of profiles accept at most. Beyond a limit they fail, and say which it was. */
#pragma once

#include <stddef.h>

struct read_limits {
    size_t bytes;  /* of the profile, once decompressed */
    size_t memory; /* for a pprof file's decoded message, which can be fifty times its bytes */
    size_t depth;  /* functions in one stack, inlined ones included */
    size_t calls;  /* the same, summed over all stacks */
    size_t labels; /* of one sample */
    size_t name;   /* bytes of a string in a pprof file, beyond which it is cut; 0 for any */
};

/* For a user's own files. A server should ask for much less. */
#define READ_LIMITS_OF_FILES                  \
    ((struct read_limits){.bytes = 1u << 30,  \
                          .memory = 2u << 30, \
                          .depth = 1u << 16,  \
                          .calls = 1u << 30,  \
                          .labels = 64})
