/* Polls each thread's schedstat and stat, in rounds, and turns what has changed into records of
 * switches and gaps. switches.c and step_down.c decide when, and emit them. */
#pragma once

#include "base/clock.h"
#include "base/idmap.h"
#include "recorder/recorder.h"

/* The shortest time from one round to the next. */
#define POLLER_ROUND_NS (2 * NS_PER_MS)
#define POLLER_SLOW_ROUND_NS (4 * NS_PER_MS)

/* A thread that has ended, and whose RECORD_EXIT is still to come. */
struct departure {
    struct thread_id id;
    uint64_t time_ns;
};

struct poller {
    /* The caller may set these after poller_init. */
    bool long_waits_only; /* rounds are slow, unless a long wait is under way whose start they dated
                           */
    bool with_sums;       /* `found` also gets RECORD_SCHEDULE */
    bool last_round;      /* the next one is */

    VECTOR(struct record) found; /* for the caller to take */
    uint64_t round, due_ns, period_ns;
    uint64_t cost_ns, gaps;
    uint64_t time_slices, time_slices_seen; /* on a CPU: by the kernel's count, and in `found` */

    struct thread_list live;
    VECTOR(struct departure) departures;
    struct idmap threads;
    uint64_t round_cost_ns;
    bool in_long_wait; /* some thread was, at this round */
};

void poller_init(struct poller *poller);
/* One round. A thread that is no longer among `threads` has ended. */
void poller_poll(struct poller *poller, const struct thread_list *threads);
/* One round over the same threads as last time. */
void poller_poll_again(struct poller *poller);
/* For standby.h, with the poller as its context. */
uint64_t poller_overdue_ns(const struct poller *poller);
uint64_t poller_poll_if_overdue(void *context);
/* After the first round: the caller knows that this thread is waiting for a CPU. */
void poller_take_as_queued(struct poller *poller, pid_t tid);
/* Adds the note on so many gaps, if there were any. */
void poller_note_gaps(uint64_t gaps, struct notes *notes);
/* The totals stay readable. */
void poller_free(struct poller *poller);
