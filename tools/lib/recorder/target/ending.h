/* How a run ends for the command. cst sends it a signal of its own only when -d says so.
 *
 *   Ctrl-C, SIGTERM   The command gets the signal once, and is watched until it ends.
 *   A second one      cst writes its results and leaves.
 *   -d                cst writes its results, sends SIGTERM, and waits a while.
 *   cst cannot go on  It waits for the command to end in its own time.
 */
#pragma once

#include "recorder/target/target.h"

/* All zeroes before a run. */
struct ending {
    int signal; /* the latest that asked cst to stop, or 0 */
    uint64_t signal_ns;
    bool repeated;
    bool time_up; /* -d has ended the run */
};

/* Reads the signals that have come for cst, and passes them on. */
void ending_take_signals(struct ending *ending, const struct target *target);
/* After a signal: whether there is no reason to wait for the target any longer. */
bool ending_is_urgent(const struct ending *ending, const struct target *target);
/* What cst should exit with. */
int ending_exit_status(const struct ending *ending, const struct target *target);
/* When measuring has ended: says what is cut short, and what runs on. */
void ending_add_notes(const struct ending *ending, const struct target *target,
                      struct notes *notes);
/* After the results have been written. */
void ending_wait_for_command(struct ending *ending, struct target *target);
