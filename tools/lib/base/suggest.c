#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static int folded(char character)
{
    return character == '_' ? '-' : tolower((unsigned char)character);
}

/* How many insertions, deletions, changes and swaps of neighbours turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGESTION_LENGTH] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            size_t change = above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
            row[j] = MIN(change, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestions_consider(struct suggestions *suggestions, const char *spelling, const char *name)
{
    size_t typed_length = strlen(suggestions->typed), length = strlen(spelling);
    if (typed_length >= SUGGESTION_LENGTH || length >= SUGGESTION_LENGTH)
        return;
    size_t tolerated = MIN(typed_length / 4 + 1, 4);
    size_t distance = edit_distance(suggestions->typed, typed_length, spelling, length);
    if (distance > tolerated) {
        /* Part of a name is a weaker clue than any near miss. */
        if (typed_length < 4 || !strcasestr(spelling, suggestions->typed))
            return;
        distance = tolerated + 1;
    }
    if (!suggestions->count || distance < suggestions->distance) {
        suggestions->count = 0;
        suggestions->distance = distance;
    }
    for (size_t i = 0; i < suggestions->count; i++)
        if (strcmp(suggestions->names[i], name) == 0)
            return;
    if (distance == suggestions->distance && suggestions->count < SUGGESTIONS_MAX)
        snprintf(suggestions->names[suggestions->count++], SUGGESTION_LENGTH, "%s", name);
}

const char *suggestions_sentence(struct suggestions *suggestions)
{
    char *end = suggestions->sentence;
    *end = '\0';
    for (size_t i = 0; i < suggestions->count; i++) {
        size_t left = suggestions->count - i - 1;
        end = stpcpy(end, i == 0 ? " Did you mean '" : left ? ", '" : " or '");
        end = stpcpy(stpcpy(end, suggestions->names[i]), left ? "'" : "'?");
    }
    return suggestions->sentence;
}
