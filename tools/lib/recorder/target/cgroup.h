/* A process's control groups, as directories of the cgroup file system. */
#pragma once

#include <sys/types.h>

/* The directory of the group that `pid` has for a version 1 `controller` such as "cpu"; failing
 * that, or with NULL, its version 2 group. NULL if that is not mounted here. The caller frees it.
 */
char *cgroup_directory_of(pid_t pid, const char *controller);
/* Where that hierarchy is mounted, and in `*root`, which of its groups is seen there. */
char *cgroup_mount(const char *controller, char **root);
