/* A profile by function: the table of where the time went. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/stats/share.h"
#include "profile/profile.h"

struct function_row {
    const char *name, *module; /* the stack table's strings; the module's is its path */
    struct amount self;        /* while it was itself running */
    struct amount total;       /* while it was anywhere on the stack; recursion counts once */
    struct share self_share, total_share;
};

struct function_list {
    const struct profile *profile;
    VECTOR(struct function_row) rows;
};

/* Most self weight first. The frames must have been named. The caller frees list.rows. */
struct function_list functions_of(const struct profile *profile);

/* The first `limit` functions that ran at all, as a table for a terminal. */
void functions_print(const struct function_list *list, size_t limit, FILE *stream);
json_t *functions_json(const struct function_list *list, size_t limit);
/* {samples, share, low, high, weight}. What an uncounted profile cannot say is null. */
json_t *share_json(const struct profile *profile, struct amount part);
