/* "a, b, c and 7 more", for a sentence that must stay short however many there are.
 *
 * Start with `struct short_list list = {.shown_max = 3}`. */
#pragma once

#include "base/text.h"

struct short_list {
    size_t shown_max;
    size_t count; /* of all that were added */
    struct text text;
};

PRINTF_LIKE(2) void short_list_add(struct short_list *list, const char *format, ...);
/* Ends the list. The caller frees the result, which is NULL if nothing was added. */
char *short_list_end(struct short_list *list);
