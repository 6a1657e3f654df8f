/* Tells a wait that was over from one that ended only because its process did.
 *
 * A dying process wakes its sleeping threads so that they can die too, and that looks like any
 * other switch onto a CPU. An early sink sees exits before they are delivered, so when a wait ends
 * it is already known whether an exit follows.
 */
#pragma once

#include "models/offcpu/wait.h"
#include "recorder/target/target.h"

enum {
    EXITS_KEPT = 4096
};

/* All zeroes is an empty list. */
struct exits {
    struct {
        int32_t tid;
        uint64_t time_ns;
    } latest[EXITS_KEPT];
    size_t count;
};

/* From an early sink. */
void exits_add(struct exits *exits, const struct record *record);
/* `leader_asleep`: the process's first thread was asleep when the wait ended, so not in exit(). */
bool exits_cut_short(const struct exits *exits, const struct target *target, bool leader_asleep,
                     const struct wait *wait);
