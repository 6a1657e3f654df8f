/* The likeliest way through one iteration of a loop. */
#pragma once

#include "annotate/reasons/evidence.h"

struct loop_path {
    VECTOR(size_t) indexes; /* of instructions, in the order in which they run, from the header */
};

/* By the executions in `counts`, or by samples if that is NULL. A loop inside it is passed through
 * once. Empty if no way leads back to the header. The caller frees the indexes. */
struct loop_path loop_path_find(const struct listing *listing, int loop,
                                const struct instruction_counts *counts);
