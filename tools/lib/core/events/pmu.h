/* The event sources that the kernel describes in sysfs. Each has a directory with its `type`, its
 * named `events`, and the `format` that says which bits of the config words a term fills.
 */
#pragma once

#include "core/events/event.h"

/* Where those directories are. If NULL: $CST_PMU_DIRECTORY, or else the real ones. */
extern const char *pmu_directory;

/* Encodes "cpu/event=0x3c,umask=0/" or "msr/tsc/". If there is a term name=LABEL, `*label` becomes
 * a copy of it, which the caller frees even after a failure. */
int pmu_parse(const char *text, struct perf_event_attr *attr, char **label, struct error *error);
/* "msr/tsc/" for "tsc", or NULL if no PMU has an event of that name. The caller frees it. */
char *pmu_qualify(const char *name);
/* What one count is worth, as "2.32831e-10 Joules", if it is of a named event with a `.scale`.
 * Otherwise NULL. The caller frees it. */
char *pmu_worth_of_count(const struct perf_event_attr *attr);
/* Visits every named event, as "pmu/name/". */
void pmu_event_names(event_name_visitor *visit, void *context);

/* Visits the PMUs that have `file`, with its content. */
typedef void pmu_visitor(const char *name, uint32_t type, const char *content, void *context);
void pmu_each_with(const char *file, pmu_visitor *visit, void *context);

/* Whether that type is of a core's PMU. */
bool pmu_is_core(uint32_t type);
/* False if opening that type on `cpu` too would count a socket's events twice. */
bool pmu_reads_on(uint32_t type, int cpu);
/* Whether the kernel drives the counters of the CPU's cores. */
bool pmu_core_present(void);
/* Whether that type counts for a whole socket, and so cannot follow a process. */
bool pmu_is_machine_wide(uint32_t type);
