/* Where a computed jump gets its target from.
 *
 * The code is followed backwards from the jump, along every path, to the instructions that last
 * wrote its register: the reaching definitions. Their operands are traced in the same way, until
 * the target has the form of `struct value`. No compiler's own sequence is looked for, so it does
 * not matter how the instructions are ordered, or that some were moved out of a loop. */
#pragma once

#include "annotate/listing/listing.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT,
    VALUE_SCALED, /* constant + (some index << shift) */
    VALUE_ENTRY,  /* constant + (some entry of the table << shift) */
};

struct value {
    enum value_kind kind;
    uint64_t constant;
    unsigned shift;
    uint64_t table; /* its address */
    unsigned width; /* of an entry, in bytes */
    bool is_signed;
    uint64_t count; /* of the entries that the code's own check lets it read; 0 if none was found */
    bool is_sum;    /* of two registers, even if unknown. A pointer to a function never is */
};

struct values {
    VECTOR(struct value) list;
};

bool value_equals(const struct value *a, const struct value *b);
/* Unless it is there already. */
void values_add(struct values *values, struct value value);

/* It knows the paths through the tables that the listing has when it is made. */
struct tracer;

struct tracer *tracer_new(const struct listing *listing);
void tracer_free(struct tracer *tracer);
/* Adds the different values that the jump at `index` can get: none if no known path sets one. */
void tracer_find_targets(struct tracer *tracer, size_t index, struct values *values);
/* Whether there is code that no known path leads to. */
bool tracer_has_unreached_code(const struct tracer *tracer);
