/* The thread that takes ptrace's samples. Part of ptrace_source, which tells it whom to sample, and
 * emits what it has taken. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "recorder/ptrace_credit.h"
#include "recorder/ptrace_source.h"
#include "recorder/ptrace_tracer.h"

/* What the sampling thread has for the run loop. */
struct harvest {
    VECTOR(struct record *) samples;
    size_t bytes;
    uint64_t lost;
    struct thread_id refused; /* the latest thread that could not be attached to */
};

/* Begins as all zeroes but for `options` and `lock`. */
struct ptrace_thread {
    struct ptrace_source_options options;
    pthread_t thread;
    bool started;
    atomic_bool ending;

    pthread_mutex_t lock; /* over these two */
    struct thread_list threads;
    struct harvest harvest;

    /* The sampling thread's own, until it has been joined. */
    struct credits credits;
    uint64_t fates[FATE_SHORT_WRITE + 1];
    int failure; /* the errno that kept it from sampling, or 0 */
};

/* Before each run. Within one, it may begin and end many times. */
void ptrace_thread_reset(struct ptrace_thread *self);
/* Returns -1 with errno set if no thread can be started. */
int ptrace_thread_begin(struct ptrace_thread *self, const struct thread_list *threads);
/* Gives it the target's present threads, and takes its samples, which the caller frees. */
struct harvest ptrace_thread_exchange(struct ptrace_thread *self,
                                      const struct thread_list *threads);
void ptrace_thread_end(struct ptrace_thread *self);
/* Likewise, but `threads` earn credit up to this very moment, and not up to the last beat. */
void ptrace_thread_end_window(struct ptrace_thread *self, const struct thread_list *threads);
/* After each run. */
void ptrace_thread_free(struct ptrace_thread *self);
