/* When to sample: for `length_ns` in each cycle of `every_ns`.
 *
 * Each cycle's window begins at a uniformly random offset, and what would reach past the cycle's
 * end wraps round to its beginning. So every moment is watched with the same chance, length/every.
 * A window that had to fit whole would seldom see a job that runs on the minute.
 *
 * On a busy machine the caller wakes late. So a window grants time, which is spent while sampling
 * is really on: one that opens late stays open later, and an overrun comes off the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct windows {
    uint64_t every_ns, length_ns; /* 0: one window without end */
    unsigned short seed[3];

    /* These start as zeroes. */
    uint64_t cycle_end_ns, offset_ns;
    uint64_t next_ns, next_length_ns; /* the window, or wrapped part of one, that is granted next */
    uint64_t asked_ns;
    uint64_t spent_ns, overrun_ns; /* in all */
    int64_t granted_ns;            /* and not yet spent */
};

/* Whether to sample from `now_ns`, which never goes back, and when to ask again. */
bool windows_open_at(struct windows *windows, uint64_t now_ns, uint64_t *until_ns);
/* Whether the caller comes so late that the scheduler, more than chance, decides what is seen. */
bool windows_are_blurred(const struct windows *windows);
/* What time seen inside windows stands for. */
uint64_t windows_scale(const struct windows *windows, uint64_t seen_ns);
