/* The model of waiting: every wait of the target, with its exact times, and for the long ones
 * where, why, for whom, and whether the thread was idle.
 *
 *     context switches    off-CPU samples   other ends, wake-ups     clients, marks
 *            |                  |                   |                      |
 *     wait_tracker.h         kinds.h       cause.h, handovers.h    client_evidence.h
 *     when, and how long  waiting for what       for whom          request_tracker.h
 *            |                  |                   |             is anybody waiting?
 *            +------------------+------+------------+----------------------+
 *                                      |  struct wait (wait.h)
 *                                   sites.h    sums for each thread and wait site
 *                                      |
 *                                   idle.h     one table of rules: idle, or held up?
 *                                      |
 *            +----------------+--------+---------+------------------+      listeners
 *         stalls.h         wall.h         capture/waits.c    triage/session.h
 *      trace --stalls   sample --wall       recordings      findings, the page
 *
 * waits.c takes each wait down this path as it ends, and nothing flows back up. A new kind of wait
 * goes into kinds.h, and a new rule into idle.c. Switches may be missing: a source declares a gap,
 * of one thread or of all, and wait_tracker.h then gives a lower bound or no wait. While the target
 * switches very often, short waits may come as sums: see wait_sums.h.
 *
 *     struct waits *waits = waits_attach(recorder, stacks, &options);
 *     waits_add_listener(waits, listener, context);
 *     recorder_open, recorder_run, waits_finish, ..., recorder_free, waits_free
 *
 * One serves a whole run. Listeners get waits in time order with the recorder's other records.
 */
#pragma once

#include "models/offcpu/goroutines.h"

struct waits_options {
    /* A sleep this long is sure to get its detail, as is one of half the length if a tick falls
     * late in it. A shorter sleep gets it only if a tick falls in it, so its chance grows with its
     * length. At most `offcpu_samples` short sleeps are sampled at one tick. */
    uint64_t sure_ns;
    uint64_t tick_ns;        /* 0: a quarter of sure_ns, within 0.5 to 25 ms */
    unsigned offcpu_samples; /* at each tick, at most; 0: a few */
    bool running_stacks;     /* also for long waits for a CPU, and for waits_running_stack */
    /* Also look beyond the threads: for wakers, where there is the privilege (a note says if not),
     * at what other processes are doing, and at parked goroutines. */
    bool wakers;
    bool other_stacks; /* without `wakers`: only what a process that is waited for is doing */
    bool names_later;  /* never hold the run up for names: a detail's frames may lack them */
    bool may_sum;      /* while the target switches very often, sum its short waits */
};

struct waits;

/* What it points to is valid only during the call. The frames of the waiting thread's stack are
 * named. For those of its cause and its wakers, call waits_name_causes. */
typedef void wait_listener(const struct wait *wait, void *context);
typedef void wait_sum_listener(const struct wait_sum *sum, void *context);

struct waits *waits_attach(struct recorder *recorder, struct stacks *stacks,
                           const struct waits_options *options);
void waits_add_listener(struct waits *waits, wait_listener *listener, void *context);
/* With `may_sum`, each listener needs one of these too. */
void waits_add_sum_listener(struct waits *waits, wait_sum_listener *listener, void *context);
/* A sum cannot be divided among requests. After this, the first mark of one ends all summing. */
void waits_keep_requests_exact(struct waits *waits);
/* Goroutines' waits overlap, so they have a listener apart. It gets those that are not idle. */
void waits_set_goroutine_listener(struct waits *waits, wait_listener *listener, void *context);
/* After waits_finish: visits the summary of each process's goroutines. */
void waits_each_parked(const struct waits *waits, summary_visitor *visit, void *context);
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
/* The length below which waits have been summed at some time; 0 if none have. */
uint64_t waits_summed_below_ns(const struct waits *waits);
/* How often the off-CPU sampler runs. */
uint64_t waits_tick_ns(const struct waits *waits);
/* What the target's TCP clients went through, over the whole run. */
struct clients_summary {
    bool seen;                /* there were some, and they were not just idle connections */
    uint64_t waiting_ns;      /* the time in which any of them was waiting for an answer */
    uint64_t longest_wait_ns; /* a lower bound; a long poll counts too */
    int32_t pid;              /* that this one waited for */
};

struct clients_summary waits_clients(const struct waits *waits);
/* The command that would show the stacks that were denied, or NULL. */
const char *waits_sudo_command(const struct waits *waits);
/* The table that the stacks of the details belong to. */
const struct stack_table *waits_table(const struct waits *waits);
/* Names the stacks of the wait's cause and wakers. They often need the kernel's names, which are
 * slow to load, and most are never shown. `wait` may be NULL. */
void waits_name_causes(struct waits *waits, const struct wait *wait);
/* Where a thread was found running, if its marks fell silent for long after `since_ns`. The
 * stack may not be named yet. */
stack_id waits_running_stack(struct waits *waits, int32_t tid, uint64_t since_ns);
/* The wait that a thread is in at `now_ns`, as far as it is known, and without a verdict. False if
 * it is in none. `wait->detail` is `detail`, or NULL if no off-CPU sample has fallen on it yet. */
bool waits_under_way(const struct waits *waits, int32_t tid, uint64_t now_ns, struct wait *wait,
                     struct wait_detail *detail);
