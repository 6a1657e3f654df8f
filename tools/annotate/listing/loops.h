/* A function's basic blocks and loops, from its control-flow graph.
 *
 * A jump backwards need not close a loop, since compilers move blocks about. An edge does if it
 * leads back to a block that a depth-first search has not yet left, the header (Havlak's method).
 * Where a loop has one entrance, the header dominates it and this is the textbook's natural loop.
 * Optimised code also has loops with several, and those are found too. Loops of one header are one
 * loop.
 *
 * Computed jumps go where jump_tables.h has found that they go. */
#pragma once

#include "annotate/listing/listing.h"

/* Sets `begins_block` and `loop` in the instructions, and lists the loops in the order of their
 * headers, but each after its parent. */
void loops_find(struct listing *listing);
