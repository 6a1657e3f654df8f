/* Gauges: metrics whose profiles are snapshots of a level, such as the heap in use.
 *
 * CPU time accumulates, so two profiles of it add up. Two snapshots of one heap show the same bytes
 * twice, so they are averaged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a pprof sample type ("inuse_space") or a fleet's metric ("inuse_space_bytes") is known to
 * be a gauge. `name` may be NULL. */
bool gauge_is_named(const char *name);

/* Rounds one of a list of averages to a whole weight. `carry` starts at 0, and passes on what
 * rounding left over, so that a thousand stacks with 0.3 goroutines each still make 300. */
uint64_t gauge_round(double average, double *carry);
