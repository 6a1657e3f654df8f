/* Tells a thread that has nothing to do from one that is being held up.
 *
 * The longest waits in any program belong to idle threads, so without this every list of stalls
 * would be topped by waits that harm no one. docs/stalls.md lists the rules.
 */
#pragma once

#include "models/offcpu/wait.h"

struct idle_verdict {
    bool known, idle;
    const char *reason; /* names the rule; NULL unless `known` */
};

struct idle_verdict idle_judge(const struct wait *wait, bool in_request);
/* A thread mostly waits somewhere if its `waits` there take more than this share of its time. */
double idle_usual_share(uint64_t waits);

/* One thread's record of where it waits. All zeroes is an empty one. */
struct habits {
    VECTOR(struct wait_site) sites;
    uint64_t short_ns;             /* in all its short sleeps, glimpsed or not */
    uint32_t short_offcpu_samples; /* of those */
};

struct wait_site {
    stack_id stack;
    uint32_t long_waits, short_waits;
    uint64_t long_ns;
    double log_sum; /* of the durations */
};

/* The stack that a sleep is booked to. A thread's timers count as one place, and so
 * need no stack. */
stack_id habit_site(enum wait_kind kind, stack_id stack);
/* Adds a sleep at `stack` (EMPTY_STACK if not known), and returns the habit that it is part of. */
struct habit habits_add(struct habits *habits, stack_id stack, uint64_t duration_ns, bool is_long,
                        uint64_t watched_ns);
