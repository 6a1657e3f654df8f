/* The systemd service that a cgroup belongs to, which becomes the label `service`. */
#pragma once

/* The innermost service in a cgroup's path, or NULL. The caller frees it. */
char *unit_name_in_path(const char *path);
/* The same for the text of /proc/PID/cgroup. */
char *unit_name_in_list(const char *list);
