/* Books every nanosecond of each thread's life, once, to a stack or to a label that says why not.
 *
 * Feed it records, waits and CPU samples in time order; a wait comes before the switch that ends
 * it. Set the first fields and leave the rest zero. */
#pragma once

#include "base/idmap.h"
#include "models/offcpu/wait.h"
#include "profile/profile.h"

struct ledger {
    struct profile *profile;
    uint64_t tick_ns, sure_ns; /* as in waits_options */
    bool with_running;         /* otherwise time on a CPU is left out */
    bool kernel_hidden;        /* there are no CPU samples of the kernel */

    struct idmap threads;
    uint64_t gap_until_ns;
    uint64_t lost_ns;   /* booked as lost so far */
    uint64_t unread_ns; /* in long sleeps that got no stack */
};

/* `thread_name` is that of the record's thread. Pass only those gaps that can hide a switch or an
 * exit. */
void ledger_add_record(struct ledger *ledger, const struct record *record, const char *thread_name);
void ledger_add_wait(struct ledger *ledger, const struct wait *wait);
void ledger_add_sample(struct ledger *ledger, const struct sample *sample);
/* Closes the accounts of the threads that are still alive, and frees them. */
void ledger_finish(struct ledger *ledger, uint64_t end_ns);
