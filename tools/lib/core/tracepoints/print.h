/* A tracepoint's own print format, which knows the names of states and flags. libtraceevent
 * interprets it, at a microsecond or two for each event. Part of trace_fields. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

struct tep_event;

/* Whether the format can be followed outside the kernel. If so, loads the names that it needs. */
bool trace_print_prepare(struct tep_event *format);
/* The library trusts the payload, so check first that every field lies within it. */
void trace_print(struct tep_event *format, const void *payload, size_t size, struct text *out);
