/* What the files of `struct waits` share. waits.c follows the threads and delivers their waits;
 * waits_detail.c adds where a thread waited, and for whom. */
#pragma once

#include "models/offcpu/exits.h"
#include "models/offcpu/idle.h"
#include "models/offcpu/throttling.h"
#include "models/offcpu/wait_tracker.h"
#include "models/offcpu/waits.h"

enum {
    RETIRED_MAX = 64
};

struct thread {
    uint64_t watched_since_ns;
    bool ended;
    struct habits habits;
    /* Of its latest wait that was looked at. */
    uint64_t wait_start_ns;
    enum wait_kind wait_kind;
    struct wait_detail detail;
    /* Of its latest long wait that is over. It explains the wait of a thread that this one held
     * up, so the short waits that follow must not replace it. */
    struct wait long_wait;
    struct wait_detail long_detail;
    uint64_t looked_ns;       /* when the reading of its latest stack in a wait began */
    uint64_t request_mark_ns; /* when it last began or ended a request */
    stack_id running_stack;
    uint64_t running_ns;
};

struct listener {
    wait_listener *call;
    void *context;
};

struct waits {
    struct recorder *recorder;
    struct stacks *stacks;
    const struct source *switches, *offcpu_sampler;
    uint64_t long_ns, tick_ns, start_ns;
    bool names_later;
    pid_t own_pid;
    char *sudo_command;
    struct wait_tracker tracker;
    struct throttling *throttling;
    struct idmap threads;
    int32_t retired[RETIRED_MAX]; /* threads that have ended, and are about to be forgotten */
    size_t retired_count;
    VECTOR(struct record *) upcoming; /* samples of running threads, read and not yet delivered */
    VECTOR(struct listener) listeners;
    struct call_list calls;
    struct exits exits;
};

/* Begins to watch the thread at `time_ns`, if it is new. */
struct thread *waits_thread(struct waits *waits, int32_t tid, uint64_t time_ns);

/* Each adds what it learns to the detail of the wait that it is about. */
void waits_on_snapshot(struct waits *waits, const struct record *record);
void waits_on_mark(struct waits *waits, const struct record *record);
void waits_on_wake(struct waits *waits, const struct record *record);
void waits_add_stack_of_runnable(struct waits *waits, const struct wait *wait);

/* If the party was in a long wait of its own after `since_ns`, says so and returns its detail. */
const struct wait_detail *waits_add_own_wait(const struct waits *waits, struct party *party,
                                             uint64_t since_ns);
