/* The command that cst starts, from its fork to its end. Part of the target.
 *
 * It is held before exec, so that its events are open before its first instruction. If cst dies
 * while holding it, it exits without running.
 *
 * Its parent is cst, or the ptrace helper if the run has one. Both are subreapers: a descendant
 * whose parent ends, as a daemon's does, is adopted by them and not by init, and so stays in sight.
 */
#pragma once

#include "recorder/target/target.h"

int command_hold(struct target *target, struct error *error);
/* Takes note of the end of the command, and of adopted processes. Does not block. */
void command_reap(struct target *target);
/* Kills a command that was never released. One that was is left as it is. */
void command_close(struct target *target);
