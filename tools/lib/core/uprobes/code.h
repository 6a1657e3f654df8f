/* What a probe needs to know of this machine's instructions: where each ends, and where it leads.
 *
 * A probe in the middle of an instruction corrupts the program, so sizes have to be right for every
 * extension. Capstone, which cst annotate uses, is optional and misjudges some AVX-512 sizes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum probe_flow {
    PROBE_FLOW_NEXT, /* a call too, since it comes back */
    PROBE_FLOW_RETURN,
    PROBE_FLOW_JUMP,     /* to `distance` */
    PROBE_FLOW_BRANCH,   /* to `distance`, or on */
    PROBE_FLOW_IMPORT,   /* a jump through a global pointer, as to a function of a library */
    PROBE_FLOW_INDIRECT, /* any other computed jump, or a return that the kernel cannot probe */
};

struct probe_instruction {
    size_t size; /* 0 if the bytes are no instruction */
    enum probe_flow flow;
    int64_t distance; /* from its own first byte */
    bool adds;        /* it adds two registers, as a switch does just before its computed jump */
};

struct probe_instruction probe_code_decode(const uint8_t *bytes, size_t size);
/* Whether the code may load the stack pointer, as a coroutine does. The code is not decoded, so the
 * answer can be a false yes. */
bool probe_code_may_switch_stacks(const uint8_t *bytes, size_t size);
