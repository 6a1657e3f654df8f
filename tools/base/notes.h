/* What a result cannot tell: its fallbacks, blind spots and losses.
 *
 * Libraries add whole sentences here as they find out. A tool prints them under its result and
 * puts them in its JSON. All zeroes is an empty list. */
#pragma once

#include "base/memory.h"

struct notes {
    VECTOR(char *) lines;
    /* While this is set, what is added concerns one metric alone: "cpu", "touched", "allocated",
     * "network" or "counts". A report on another leaves it out. The string is not copied. */
    const char *topic;
    VECTOR(const char *) topics;
};

/* A sentence that is already there is not added again. */
PRINTF_LIKE(2) void notes_add(struct notes *notes, const char *format, ...);
/* NULL if that line concerns the whole run. */
const char *notes_topic_of(const struct notes *notes, size_t index);
/* Adds the lines that concern the whole run or `topic`, which may be NULL. */
void notes_copy(struct notes *to, const struct notes *from, const char *topic);
void notes_free(struct notes *notes);
