#include "agent/services.h"

#include <string.h>
#include <unistd.h>

#include "agent/shipping/unit_name.h"
#include "base/io/file.h"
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

static void look(struct member *member, int32_t pid)
{
    char *list = file_read("/proc/%d/cgroup", pid);
    member->looked = true;
    member->found = list != NULL;
    member->unit = list ? unit_name_in_list(list) : NULL;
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
