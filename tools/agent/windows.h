/* When to sample: for `length_ns` in each cycle of `every_ns`.
 *
 * Each cycle's window begins at a uniformly random offset, and what would reach past the cycle's
 * end wraps round to its beginning. So every moment is watched with the same chance, length/every.
 * A window that had to fit whole would seldom see a job that runs on the minute. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct windows {
    uint64_t every_ns, length_ns; /* 0: one window without end */
    unsigned short seed[3];
    uint64_t cycle_end_ns, offset_ns; /* start as zeroes */
};

/* Whether a window is open at `now_ns`, which never goes back, and until when that holds. */
bool windows_open_at(struct windows *windows, uint64_t now_ns, uint64_t *until_ns);
/* What time seen inside windows stands for. */
uint64_t windows_scale(const struct windows *windows, uint64_t seen_ns);
