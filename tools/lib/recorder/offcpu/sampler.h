/* The source that finds out where threads are waiting.
 *
 * Taking a stack at every context switch needs root, and costs a busy server dearly. This source
 * only follows the switches, and looks at a thread once its wait has grown long:
 *
 *   asleep               its stack is read from outside                      RECORD_SNAPSHOT
 *   waiting for a CPU    it is sampled once, as soon as it runs again        RECORD_SNAPSHOT
 *   silent in its marks  it may be spinning, and is sampled once             RECORD_SNAPSHOT
 *   woken (with root)    the waker is sampled                                RECORD_WAKE
 *
 * It also glimpses a few shorter waits at each tick, to learn where a thread usually waits.
 * Without perf_event, a spinner is stopped with ptrace instead, and rows two and four are left out.
 */
#pragma once

#include "recorder/recorder.h"

struct offcpu_sampler_options {
    const struct source *switches; /* added to the recorder before this source */
    uint64_t tick_ns;              /* how often to look */
    uint64_t long_ns;              /* every wait that a tick finds this old is looked at */
    unsigned offcpu_samples;       /* and so many younger ones, at most */
    bool running_stacks;           /* also look at threads that are runnable or may be spinning */
    bool wakers;
};

struct source *offcpu_sampler_add(struct recorder *recorder,
                                  const struct offcpu_sampler_options *options);
