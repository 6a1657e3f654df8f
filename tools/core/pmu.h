/* The event sources that the kernel describes in sysfs. Each has a folder with its `type`, its
 * named `events`, and the `format` that says which bits of the config words a term fills.
 */
#pragma once

#include "core/event.h"

/* Where those folders are. Tests point it at a tree of their own. */
extern const char *pmu_directory;

/* Encodes "cpu/event=0x3c,umask=0/" or "msr/tsc/". If there is a term name=LABEL, `*label` becomes
 * a copy of it, which the caller frees even after a failure. */
int pmu_parse(const char *text, struct perf_event_attr *attr, char **label, struct error *error);
/* "msr/tsc/" for "tsc", or NULL if no PMU has an event of that name. The caller frees it. */
char *pmu_qualify(const char *name);
/* Visits every named event, as "pmu/name/". */
void pmu_event_names(event_name_visitor *visit, void *context);

/* Whether the kernel drives the counters of the CPU's cores. */
bool pmu_core_present(void);
/* Whether that type counts for a whole socket, and so cannot follow a process. */
bool pmu_is_machine_wide(uint32_t type);
