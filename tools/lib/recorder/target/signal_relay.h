/* Passes on to the command a signal that cst got, unless the command has got it too.
 *
 * A signal does not say whether it was sent to cst alone (kill PID) or to its whole process group
 * (Ctrl-C, timeout(1), kill -PGID), which the command is in. So a helper process waits in that
 * group. If the signal reached the helper as well, it went to all.
 */
#pragma once

#include <sys/types.h>

enum {
    /* timeout(1) and systemd signal cst first, and the others within this time. */
    SIGNAL_SPREAD_MS = 50
};

/* All zeroes is one that does not run. */
struct signal_relay {
    pid_t pid;
    int fd;
};

/* If no process can be started, signal_relay_pass passes every signal on. */
void signal_relay_start(struct signal_relay *relay);
/* Does not wait. */
void signal_relay_pass(const struct signal_relay *relay, pid_t command, int number);
/* Waits until every signal has been dealt with. */
void signal_relay_end(struct signal_relay *relay);
