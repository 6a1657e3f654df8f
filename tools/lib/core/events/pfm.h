/* The names in the CPU vendors' manuals, such as INST_RETIRED.ANY_P, through libpfm4.
 *
 * The library takes longer to load than all the rest of a short count, so it is opened on first
 * use. Where it is missing, it knows no names. It goes by the CPU's model, and so may well encode
 * an event for a PMU that a virtual machine does not pass through.
 */
#pragma once

#include "core/events/event.h"

/* Returns 1 after filling in `attr`, 0 if no event has that name, or -1 if one has and its unit
 * masks or modifiers are wrong. */
int event_pfm_find(const char *name, struct perf_event_attr *attr, struct error *error);
/* Visits the events of this CPU's cores, as "EVENT" or "EVENT.UNIT_MASK". */
void event_pfm_names(event_name_visitor *visit, void *context);
