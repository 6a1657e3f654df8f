/* Gives back the privilege that an exec lost because we were attached. Part of ptrace_stop.
 *
 * The kernel ignores set-user-ID bits and file capabilities when a traced thread calls exec. We let
 * the new program run up to its first system call, so that it has done nothing that anyone could
 * see, and turn that call into the same exec again. That one is made after we have detached.
 */
#pragma once

#include "recorder/ptrace/tracee.h"

/* For a tracee in TRACEE_NEW_PROGRAM. Does nothing if the program brings no privilege. */
void ptrace_redo_privileged_exec(struct tracee *tracee);
