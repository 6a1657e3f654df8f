/* The inside of a recorder, shared by recorder.c (setting one up) and run_loop.c (running it). */
#pragma once

#include <poll.h>

#include "core/order.h"
#include "recorder/recorder.h"
#include "recorder/target/ending.h"
#include "recorder/tasks.h"

/* When sinks fall behind, records queue up to this size. Then rings fill, and count the loss. */
#define BACKLOG_BYTES ((size_t)256 << 20)

struct sink {
    sink_function *call;
    void *context;
};

struct start_hook {
    void (*call)(void *context);
    void *context;
};

struct timer {
    timer_function *call;
    void *context;
    uint64_t period_ns, due_ns;
};

struct recorder {
    struct target target;
    struct notes *notes;
    VECTOR(struct source *) sources;
    VECTOR(struct sink) sinks, early_sinks;
    VECTOR(struct start_hook) start_hooks;
    VECTOR(struct timer) timers;
    struct timer alarm; /* set if it has a `call` */
    VECTOR(struct pollfd) watched;
    struct tasks tasks;
    struct order order;
    struct run run;
    struct ending ending;
    bool is_open, stop_asked, relaxed;
    bool may_drain; /* the sources are running, and none is being drained */
};
