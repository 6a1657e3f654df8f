/* Reads folded stacks, whichever tool wrote them: lines of "root;...;leaf N".
 *
 * cst and perf put a thread's name before the root, and other tools do not. The format does not say
 * which, so the first names are taken for threads only if known roots such as `_start` and `main`
 * follow them. Either way folded_write gives the same lines back. */
#pragma once

#include "profile/profile.h"
#include "profile/read_limits.h"

/* A day of CPU time gives fewer samples than this, and a second gives more nanoseconds. */
#define IMPLAUSIBLE_SAMPLES 100000000

/* What the numbers of folded stacks are. */
enum weight_unit {
    UNIT_NOT_GIVEN, /* taken as samples; a note says if they do not look it */
    UNIT_SAMPLES,
    UNIT_MICROSECONDS,
    UNIT_NANOSECONDS,
    UNIT_EVENTS,
    UNIT_BYTES,
};

/* `text` is UTF-8 and need not end in a NUL. An error names the line. */
struct profile *folded_read(const char *text, size_t size, enum weight_unit unit,
                            struct read_limits limits, struct stack_table *table,
                            struct notes *notes, struct error *error);
