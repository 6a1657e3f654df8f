/* Membership by descent. */
#include "recorder/marks/process_tree.h"

enum {
    MAX_GENERATIONS = 64,
    /* Marks and orphans that name an ended process may turn up a little later. */
    CENSUSES_REMEMBERED = 8
};

struct relative {
    bool member;
    bool settled; /* not so a stranger by /proc alone, which may be a member's orphan */
    uint64_t last_census;
};

static void enter(struct family *family, pid_t pid, bool member, bool settled)
{
    struct relative *relative = idmap_ensure(&family->processes, (uint64_t)pid, sizeof *relative);
    *relative = (struct relative){member, settled, family->census};
}

static struct relative *find(const struct family *family, pid_t pid)
{
    return idmap_get(&family->processes, (uint64_t)pid);
}

void family_add(struct family *family, pid_t pid)
{
    enter(family, pid, true, true);
}

void family_exclude_others(struct family *family)
{
    struct proc_numbers all = proc_list("/proc");
    vector_each (pid, &all.numbers)
        if (!find(family, *pid))
            enter(family, *pid, false, true);
    vector_free(&all.numbers);
}

static bool descends_from_member(const struct family *family, pid_t pid)
{
    for (int generation = 0; pid > 0 && generation < MAX_GENERATIONS; generation++) {
        const struct relative *relative = find(family, pid);
        if (relative)
            return relative->member;
        pid = proc_parent(pid);
    }
    return false;
}

bool family_has(struct family *family, pid_t pid, pid_t parent, pid_t ancestor)
{
    const struct relative *relative = find(family, pid);
    if (relative && (relative->settled || !parent))
        return relative->member;
    bool member = descends_from_member(family, parent ? parent : pid) ||
                  descends_from_member(family, ancestor);
    enter(family, pid, member, member || parent);
    return member;
}

static void forget_the_departed(struct family *family)
{
    struct proc_numbers gone = {0};
    idmap_each (slot, &family->processes) {
        const struct relative *relative = slot->value;
        if (family->census - relative->last_census > CENSUSES_REMEMBERED)
            vector_push(&gone.numbers, (int)slot->key);
    }
    vector_each (pid, &gone.numbers)
        free(idmap_remove(&family->processes, (uint64_t)*pid));
    vector_free(&gone.numbers);
}

struct proc_numbers family_take_census(struct family *family)
{
    struct proc_numbers all = proc_list("/proc"), members = {0};
    family->census++;
    vector_each (pid, &all.numbers) {
        if (family_has(family, *pid, 0, 0))
            vector_push(&members.numbers, *pid);
        find(family, *pid)->last_census = family->census;
    }
    vector_free(&all.numbers);
    forget_the_departed(family);
    return members;
}

void family_free(struct family *family)
{
    idmap_free(&family->processes, free);
}
