/* The query language: which metric, and which of its labels.
 *
 *     experiment=B,latency_ms>100
 *     cpu_nanoseconds{service="edge",region=~"eu.*"}
 *
 * Both forms take the same conditions, and all must hold. A label that is absent has the value "".
 * docs/reference/queries.md has the grammar. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/text.h"
#include "store/pattern.h"

enum {
    SELECTOR_BYTES_MAX = 8192,
    SELECTOR_CONDITIONS_MAX = 64,
};

enum comparison {
    IS,      /* = */
    IS_NOT,  /* != */
    MATCHES, /* =~, of the whole value */
    MATCHES_NOT,
    BELOW,
    AT_MOST,
    ABOVE,
    AT_LEAST,
};

struct condition {
    char *key, *value;
    enum comparison comparison;
    struct pattern *pattern; /* for the two that match */
    double number;           /* for the four that compare */
};

/* All zeroes selects everything. */
struct selector {
    char *metric; /* what stood before the brace, or NULL */
    VECTOR(struct condition) conditions;
};

/* Adds the conditions in `text` to the selector. A mistake is a usage error that shows its place.
 */
int selector_parse(struct selector *selector, const char *text, struct error *error);
void selector_free(struct selector *selector);
/* In the second form, which selector_parse reads back. */
void selector_write(const struct selector *selector, struct text *text);

/* `value` may be NULL. One that is no number is neither below nor above anything. */
bool condition_holds(const struct condition *condition, const char *value);
/* Whether all of `text` is a finite decimal number, as the comparisons read it. */
bool selector_number(const char *text, double *number);
