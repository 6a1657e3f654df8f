/* What a result cannot tell: its fallbacks, blind spots and losses.
 *
 * Libraries add whole sentences here as they find out. A tool prints them under its result and
 * puts them in its JSON. All zeroes is an empty list. */
#pragma once

#include "base/memory.h"

struct notes {
    VECTOR(char *) lines;
};

/* A sentence that is already there is not added again. */
PRINTF_LIKE(2) void notes_add(struct notes *notes, const char *format, ...);
void notes_free(struct notes *notes);
