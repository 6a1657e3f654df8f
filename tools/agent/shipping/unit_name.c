#include "agent/shipping/unit_name.h"

#include <string.h>

#include "base/io/file.h"
#include "base/memory.h"

/* "user@1000.service" holds all that a user runs. "getty@tty1.service" is an instance of getty. A
 * scope inside a service, such as a container, is no part of it. */
char *unit_name_in_path(const char *path)
{
    char *copy = xstrdup(path), *rest = copy, *unit = NULL;
    for (char *name; (name = strsep(&rest, "/"));) {
        bool is_service = has_extension(name, ".service") && !has_prefix(name, "user@");
        if (!is_service && !has_extension(name, ".scope"))
            continue;
        free(unit);
        size_t length = is_service ? strlen(name) - strlen(".service") : 0;
        name[length] = '\0';
        unit = strcspn(name, "@") ? xstrndup(name, strcspn(name, "@")) : NULL;
    }
    free(copy);
    return unit;
}

/* Lines read "0::/system.slice/nginx.service"; with cgroup v1, "1:name=systemd:/...". */
char *unit_name_in_list(const char *list)
{
    char *copy = xstrdup(list), *rest = copy, *unit = NULL;
    for (char *line; !unit && (line = strsep(&rest, "\n"));)
        if (has_prefix(line, "0::") || strstr(line, ":name=systemd:"))
            unit = unit_name_in_path(line);
    free(copy);
    return unit;
}
