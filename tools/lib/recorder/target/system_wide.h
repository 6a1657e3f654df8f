/* Wide targets: the whole machine (-a) and a control group (--cgroup). Part of the target.
 *
 * Their events are opened once for each CPU instead of once for each thread, and see whatever runs
 * there, so they need privilege and never more descriptors than there are CPUs.
 */
#pragma once

#include "recorder/target/target.h"

/* Finds the group, and checks that this user may watch so much. */
int system_wide_open(struct target *target, struct error *error);
/* Whether its cgroup has been removed. One that is made again under that name is another. */
bool system_wide_group_is_gone(const struct target *target);
void system_wide_close(struct target *target);

/* Appends the processes that are in it now, other than cst. */
void system_wide_processes(const struct target *target, struct pid_list *processes);
/* The CPU time that it has used since it began. */
bool system_wide_cpu_time(const struct target *target, uint64_t *user_ns, uint64_t *system_ns);
