/* Every wait of the target, with its exact times, and for the long ones where, why and for whom.
 *
 *     struct waits *waits = waits_attach(recorder, stacks, &options);
 *     waits_add_listener(waits, listener, context);
 *     recorder_open, recorder_run, waits_finish, ..., recorder_free, waits_free
 *
 * Stalls, off-CPU profiles and triage all listen to this, so one of them serves a whole run.
 * Listeners get each wait at its end, in time order with the recorder's other records.
 */
#pragma once

#include "models/offcpu/wait.h"
#include "stacks/stacks.h"

struct waits_options {
    /* A sleep this long is sure to get its detail, as is one of half the length if a tick falls
     * late in it. Shorter sleeps get it when a glimpse happens to fall on them: in proportion to
     * their length, up to one tick, for as long as no more than `glimpses` are new at a tick. */
    uint64_t sure_ns;
    uint64_t tick_ns;        /* 0: a quarter of sure_ns, within 0.5 to 25 ms */
    unsigned offcpu_samples; /* at each tick, at most; 0: a few */
    bool running_stacks;     /* also for long waits for a CPU, and for waits_running_stack */
    bool wakers;             /* where there is the privilege; a note says if not */
    bool names_later;        /* never hold the run up for names: a detail's frames may lack them */
};

struct waits;

/* What it points to is valid only during the call. The frames of a detail's stacks are named. */
typedef void wait_listener(const struct wait *wait, void *context);

struct waits *waits_attach(struct recorder *recorder, struct stacks *stacks,
                           const struct waits_options *options);
void waits_add_listener(struct waits *waits, wait_listener *listener, void *context);
/* `marks` is the run's source of marks, or NULL. A wait inside one of its requests is never idle.
 */
void waits_follow_requests(struct waits *waits, const struct source *marks);
/* After recorder_run: delivers the waits that were still under way. May be called twice. */
void waits_finish(struct waits *waits);
void waits_free(struct waits *waits);

/* The source of the RECORD_SWITCH, RECORD_GAP and RECORD_LOST that the waits come from. */
const struct source *waits_switches(const struct waits *waits);
/* From when on switches are known; valid once the run has begun. */
uint64_t waits_start_ns(const struct waits *waits);
/* How often sleepers are glimpsed. */
uint64_t waits_tick_ns(const struct waits *waits);
/* The command that would show the stacks that were denied, or NULL. */
const char *waits_sudo_command(const struct waits *waits);
/* The table that the stacks of the details belong to. */
const struct stack_table *waits_table(const struct waits *waits);
/* Where a thread was found running, if its marks fell silent for long after `since_ns`. */
stack_id waits_running_stack(struct waits *waits, int32_t tid, uint64_t since_ns);
