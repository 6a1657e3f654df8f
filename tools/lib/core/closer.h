/* Closing tracepoint events without making the user wait.
 *
 * The last close of each tracepoint waits for every CPU to leave its probe: some 40 to 80 ms, one
 * tracepoint after another, so seconds for "sched:*".
 */
#pragma once

#include <stddef.h>

#include "core/events/event.h"

/* Call it before closing the descriptors of `events`, once they are disabled, and pass the result
 * to closer_end afterwards. If there are tracepoints, a detached process holds a second
 * reference meanwhile, does the waiting, and ends. */
int closer_begin(const struct event *events, size_t count);
void closer_end(int token);
