/* The language of the kernel's event filters: fd == 3 && (comm ~ "work*" || !(flags & 0x40)).
 *
 * cst reads it too, to say what is wrong with a filter, and to apply it where the kernel cannot.
 * Unlike the kernel, it takes a number with a unit (1ms) for nanoseconds. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "core/tracepoints/fields.h"

enum filter_operator {
    FILTER_EQUAL,
    FILTER_UNEQUAL,
    FILTER_AT_MOST,
    FILTER_AT_LEAST,
    FILTER_BELOW,
    FILTER_ABOVE,
    FILTER_BITS,
    FILTER_GLOB,
    FILTER_AND,
    FILTER_OR,
    FILTER_NOT,
};

struct filter_node {
    enum filter_operator operation;
    size_t left, right;          /* of AND, OR and NOT: places in filter.nodes */
    char *field, *word;          /* of a comparison; NULL otherwise */
    bool is_number, is_negative; /* how `word` reads */
    uint64_t number;
};

/* The last node is the root. All zeroes is a filter that lets everything through. */
struct filter {
    VECTOR(struct filter_node) nodes;
};

/* A syntax error is a usage error that points at its place. */
int filter_parse(struct filter *filter, const char *source, struct error *error);
void filter_free(struct filter *filter);

/* Gives the value of a field, or VALUE_NONE, with which every comparison is false. */
typedef struct field_value filter_lookup(const char *field, const void *context);
bool filter_matches(const struct filter *filter, filter_lookup *lookup, const void *context);

/* Whether the kernel would judge a tracepoint with these fields as filter_matches does. */
bool filter_suits_kernel(const struct filter *filter, const struct trace_fields *fields);
/* The filter in the kernel's spelling. The caller frees it. */
char *filter_for_kernel(const struct filter *filter, const struct trace_fields *fields);
