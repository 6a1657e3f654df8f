/* Telling a mistyped name from a tracepoint that this user may not look up.
 *
 * Only root can list tracefs. But anyone can read the names in /proc/kallsyms, and each tracepoint
 * and system call has a function there. That is enough to check a spelling.
 */
#pragma once

#include "core/events/event.h"

/* Whether `pattern` may name a tracepoint, for a process that cannot list them. */
bool event_spelling_may_be_tracepoint(const char *pattern);
/* Fails with a usage error that offers the names nearest to `name`. */
int event_spelling_error(const char *name, bool tracefs_readable, struct error *error);
