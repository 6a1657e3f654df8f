/* A regular expression from a query, which must match a whole value.
 *
 * The syntax is POSIX's extended one, with \d. A query may come from anyone, so what could make the
 * C library's matcher take very long is refused: back-references, and large or nested repeats. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    PATTERN_SIZE_MAX = 1024 /* its length, with each repeat such as {3} written out */
};

struct pattern;

struct pattern *pattern_compile(const char *text, struct error *error);
void pattern_free(struct pattern *pattern);
bool pattern_matches(const struct pattern *pattern, const char *value);
