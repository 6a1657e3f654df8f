/* Labels: the key=value pairs by which a profile can be filtered, such as experiment=B.
 *
 * Like stacks, each distinct set of them is kept once and known by a number, in the stack table. */
#pragma once

#include "profile/stack_table.h"

typedef uint32_t label_set_id;

enum {
    NO_LABELS = 0
};

struct label {
    string_id key, value;
};

/* `set` with one more label, which replaces any that has the same key. */
label_set_id labels_with(struct stack_table *table, label_set_id set, const char *key,
                         const char *value);
/* The labels of a set, in the order of their keys' ids. */
const struct label *labels_of(const struct stack_table *table, label_set_id set, size_t *count);
/* NULL if the set has no such key. */
const char *labels_value(const struct stack_table *table, label_set_id set, const char *key);
