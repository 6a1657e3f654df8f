/* The kernel's tracepoints: finding them by name in tracefs.
 *
 * Where tracefs is not mounted it is mounted privately, so that neither the machine nor the command
 * sees a change. Tracepoints live until the process ends.
 */
#pragma once

#include <stdint.h>

#include "base/suggest.h"

struct error;
struct tep_event;

struct tracepoint {
    const char *name;         /* "sched:sched_switch" */
    uint64_t id;              /* perf_event_attr.config */
    struct tep_event *format; /* how to decode its fields */
};

/* Calls `found` for each tracepoint that matches "system:name" or a bare "name", with * ? and [].
 * Returns how many did, or -1 if tracepoints cannot be listed here (no permission, no tracefs). */
int tracepoint_match(const char *pattern, void (*found)(const struct tracepoint *, void *context),
                     void *context, struct error *error);

/* Calls `visit` with every tracepoint's name, without the cost of reading their formats. */
int tracepoint_names(void (*visit)(const char *name, void *context), void *context,
                     struct error *error);

/* Offers the tracepoints whose full or bare name is near to suggestions->typed. */
void tracepoint_suggest(struct suggestions *suggestions);

/* Where a field is in the tracepoint's payload, or -1 if it has none of that name. */
int tracepoint_field_offset(const struct tracepoint *tracepoint, const char *field);
