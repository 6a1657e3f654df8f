/* Which of a store's series a selector means, and what could have been typed if it means none. */
#pragma once

#include "fleet/query/query.h"

/* Not a label of a series: each stack has its own. */
#define LABEL_THREAD "thread"

/* Keys and metrics that begin with __ are the store's own, and are not offered to users. */
bool fleet_name_is_hidden(const char *name);
const char *fleet_metric_of(const struct selector *selector);
/* Whether a condition, or one of `by`, is about `key`. */
bool fleet_query_names(const struct fleet_query *query, const char *key);
/* Of all conditions but those on the thread, and of the metric. */
bool fleet_series_matches(const struct selector *selector, const struct stack_table *table,
                          label_set_id labels);
bool fleet_thread_matches(const struct selector *selector, const char *thread);

/* Leaves the series that match in `list`. A metric, key or value that the store has at no time is a
 * usage error, unless the store is empty. */
int fleet_match(struct fleet_store *store, const struct fleet_read *read,
                const struct fleet_query *query, struct series_list *list, struct error *error);
/* Fails likewise if the selector asks for a thread by a name that none of these stacks has. */
int fleet_check_threads(const struct selector *selector, const struct stack_table *table,
                        const struct loaded_stack *stacks, size_t count, struct error *error);
