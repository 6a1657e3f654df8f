#include "recorder/target/cgroup.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/io/file.h"
#include "base/memory.h"

static bool list_has(const char *list, const char *word)
{
    char *padded_list = xasprintf(",%s,", list), *padded_word = xasprintf(",%s,", word);
    bool found = strstr(padded_list, padded_word);
    free(padded_list);
    free(padded_word);
    return found;
}

/* "33 24 0:29 /ROOT /MOUNT rw,relatime - cgroup cgroup rw,cpu,cpuacct" */
char *cgroup_mount(const char *controller, char **root)
{
    char *mounts = file_read("/proc/self/mountinfo"), *rest = mounts, *found = NULL;
    for (char *line; !found && (line = strsep(&rest, "\n"));) {
        char group[1024], directory[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", group, directory) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        if (controller ? strcmp(type, "cgroup") == 0 && list_has(options, controller)
                       : strcmp(type, "cgroup2") == 0) {
            found = xstrdup(directory);
            *root = xstrdup(strcmp(group, "/") == 0 ? "" : group);
        }
    }
    free(mounts);
    return found;
}

/* "4:cpu,cpuacct:/GROUP" in version 1, and "0::/GROUP" in version 2. */
static char *directory_in(pid_t pid, const char *controller)
{
    char *groups = file_read("/proc/%d/cgroup", pid), *rest = groups, *found = NULL;
    for (char *line; !found && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (controller ? !list_has(controllers, controller) : *controllers != '\0'))
            continue;
        char *root = NULL, *mount = cgroup_mount(controller, &root);
        if (mount && has_prefix(line, root))
            found = xasprintf("%s%s", mount, line + strlen(root));
        free(mount);
        free(root);
    }
    free(groups);
    return found;
}

char *cgroup_directory_of(pid_t pid, const char *controller)
{
    return (controller ? directory_in(pid, controller) : NULL) ?: directory_in(pid, NULL);
}
