/* Time namespaces. Each adds a fixed offset to CLOCK_MONOTONIC, so that the clock of a container
 * that was restored on another machine goes on from where it was (time_namespaces(7)).
 *
 * cst keeps every time on the clock of its own namespace, which its timers use too. Times from
 * elsewhere are converted as they come in: perf_event stamps its records with the clock of the
 * initial namespace, and a program stamps its marks with that of its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How far cst's clock is ahead of the initial namespace's. It is read once. */
int64_t time_namespace_own_offset_ns(void);

/* How far the clock of a process is ahead of cst's. False if the process has ended. */
bool time_namespace_lead_ns(pid_t pid, int64_t *lead_ns);

/* The inode of the namespace that a process is in, or 0 if it is not known. */
uint32_t time_namespace_of(pid_t pid);
