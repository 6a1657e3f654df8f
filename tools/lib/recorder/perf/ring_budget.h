/* Shares out the memory that an ordinary user may lock, so that the first stream to open does not
 * take it all. Part of the recorder. */
#pragma once

#include <stddef.h>

#include "recorder/source.h"

/* For each CPU: perf_event_mlock_kb, and a share of `ulimit -l`. SIZE_MAX where nothing limits it.
 */
size_t ring_allowance(void);
/* Sets each source's ring_bytes, halving some until they fit in `allowance` together. */
void ring_budget_share(struct source *const *sources, size_t count, size_t allowance);
