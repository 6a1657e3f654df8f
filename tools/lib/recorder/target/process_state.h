/* What a run changes about cst's own process, and how a command gets the originals back.
 *
 * Signals are blocked and read from a descriptor, so that they reach the run loop as one more
 * input and interrupt nothing. The limit on open files is raised, because perf_event needs a
 * descriptor for each event, thread and CPU.
 */
#pragma once

#include <stdbool.h>

/* Makes the changes, the first time. Returns the descriptor on which signals arrive, or -1. */
int process_state_take(void);
/* In a forked command, before exec. */
void process_state_restore(void);

/* The next waiting signal that asks cst to stop, or 0. */
int process_state_next_signal(void);
