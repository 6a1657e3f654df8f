/* Why a process cannot be sampled with ptrace, and what to do about it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Finds out without stopping the thread. Returns -1 with the reason, or 0 if it can be traced, or
 * if the reason is a passing one, such as its end. */
int ptrace_explain_denial(pid_t pid, pid_t tid, struct error *error);
