/* Sees to its end a system call that our interrupt may have broken off. Part of ptrace_stop.
 *
 * Nothing tells whether the interrupt was the cause of an early return. So a call is finished only
 * if it promises not to return early, other than for a signal, an error, the end of a file or its
 * time-out. If one of those was the cause, the second try meets it too.
 */
#pragma once

#include "recorder/ptrace/tracee.h"

/* For a tracee that is held. It stays attached, and its call then has the result that it would
 * have had alone, or will be restarted. */
void ptrace_finish_call(struct tracee *tracee, const struct system_call *call);
