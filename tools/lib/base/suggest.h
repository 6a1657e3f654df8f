/* "Did you mean ...?": finds the known names nearest to a mistyped one.
 *
 *     struct suggestions near = {.typed = name};
 *     for (each known name) suggestions_consider(&near, known, known);
 *     error_usage(error, "no event '%s'.%s", name, suggestions_sentence(&near));
 */
#pragma once

#include <stddef.h>

enum {
    SUGGESTIONS_MAX = 3,
    SUGGESTION_LENGTH = 128
};

struct suggestions {
    const char *typed;
    size_t count, distance;
    char names[SUGGESTIONS_MAX][SUGGESTION_LENGTH];
    char sentence[SUGGESTIONS_MAX * (SUGGESTION_LENGTH + 8) + 32];
};

/* Compares the typed name with `spelling`, and if that is near, remembers to offer `name`. */
void suggestions_consider(struct suggestions *suggestions, const char *spelling, const char *name);
/* " Did you mean 'a' or 'b'?", with its leading space, or "" if nothing was near. */
const char *suggestions_sentence(struct suggestions *suggestions);
