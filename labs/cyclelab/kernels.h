/* The CPU work of a request. Each kernel stands in for the job that it is named after: it takes
 * `steps` steps of the same arithmetic and calls nothing, so all its time is self time. */
#pragma once

#include <stdint.h>

/* One link of a dependency chain: it needs the result of the link before. The empty asm stops the
 * compiler from merging, dropping or vectorising links. A macro, since an inline function would
 * appear in profiles as the leaf. */
#define CHAIN_STEP(value)                                                     \
    do {                                                                      \
        (value) = ((value) ^ ((value) >> 29)) * UINT64_C(0x5851f42d4c957f2d); \
        __asm__ volatile("" : "+r"(value));                                   \
    } while (0)

typedef uint64_t kernel_function(uint64_t state, uint64_t steps);

kernel_function json_parse, verify_signature, db_query, render_response;
kernel_function rank_by_rules, rank_by_model;
