/* What a result cannot tell: its fallbacks, blind spots and losses.
 *
 * Libraries add whole sentences here as they find out. A tool prints them under its result and
 * puts them in its JSON. All zeroes is an empty list. */
#pragma once

#include "base/memory.h"

struct notes {
    VECTOR(char *) lines;
    VECTOR(const char *) topics;
};

/* A sentence that is already there is not added again. */
PRINTF_LIKE(2) void notes_add(struct notes *notes, const char *format, ...);
/* One that concerns a single metric: "cpu", "touched", "allocated", "network" or "counts". A report
 * on another leaves it out. `topic` is not copied, and NULL stands for the whole run. */
PRINTF_LIKE(3) void notes_add_on(struct notes *notes, const char *topic, const char *format, ...);
/* NULL if that line concerns the whole run. */
const char *notes_topic_of(const struct notes *notes, size_t index);
/* Adds the lines that concern the whole run or `topic`, which may be NULL. */
void notes_copy(struct notes *to, const struct notes *from, const char *topic);
void notes_free(struct notes *notes);
