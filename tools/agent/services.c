#include "agent/services.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum {
    ANCESTORS_MAX = 32,
    PROCESSES_MAX = 20000
};

struct member {
    int32_t parent; /* 0 if not known */
    bool looked, found;
    char *unit;
};

static void free_member(void *value)
{
    struct member *member = value;
    if (member)
        free(member->unit);
    free(member);
}

void services_forget(struct services *services)
{
    idmap_free(&services->by_pid, free_member);
}

void services_observe(struct services *services, const struct record *fork)
{
    if (fork->pid == fork->fork.parent_pid)
        return;
    if (services->by_pid.count >= PROCESSES_MAX)
        services_forget(services);
    free_member(idmap_remove(&services->by_pid, fork->pid));
    struct member *member = idmap_ensure(&services->by_pid, fork->pid, sizeof *member);
    member->parent = fork->fork.parent_pid;
}

/* "user@1000.service" holds all that a user runs. "getty@tty1.service" is an instance of getty. A
 * scope inside a service, such as a container, is no part of it. */
char *services_unit_in(const char *path)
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
static char *unit_in_list(char *list)
{
    char *unit = NULL;
    for (char *line; !unit && (line = strsep(&list, "\n"));)
        if (has_prefix(line, "0::") || strstr(line, ":name=systemd:"))
            unit = services_unit_in(line);
    return unit;
}

static void look(struct member *member, int32_t pid)
{
    char *list = file_read("/proc/%d/cgroup", pid);
    member->looked = true;
    member->found = list != NULL;
    member->unit = unit_in_list(list);
    free(list);
}

static const char *unit_of(struct services *services, int32_t pid)
{
    for (int steps = 0; pid > 0 && steps < ANCESTORS_MAX; steps++) {
        struct member *member = idmap_ensure(&services->by_pid, pid, sizeof *member);
        if (!member->looked)
            look(member, pid);
        if (member->found)
            return member->unit;
        pid = member->parent;
    }
    return NULL;
}

const char *services_unit_of(struct services *services, int32_t pid)
{
    const char *unit = unit_of(services, pid), *own = unit ? unit_of(services, getpid()) : NULL;
    return own && strcmp(unit, own) == 0 ? NULL : unit;
}
