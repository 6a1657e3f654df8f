/* A function's basic blocks and loops, from its control-flow graph.
 *
 * A jump backwards need not close a loop, since compilers move blocks about. An edge does if every
 * way to its source leads through its target, the loop's header. Loops of one header are one loop.
 *
 * Jump tables are not read. A computed jump is taken to reach each block that nothing else leads
 * to, after the nearest such jump before it, so a loop around a switch is found. A cycle that can
 * be entered at two places has no header, and is not marked. */
#pragma once

#include "code/listing.h"

/* Sets `begins_block` and `loop` in the instructions, and lists the loops in the order of their
 * headers, but each after its parent. */
void loops_find(struct listing *listing);
