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

static void enter(struct process_tree *process_tree, pid_t pid, bool member, bool settled)
{
    struct relative *relative =
        idmap_ensure(&process_tree->processes, (uint64_t)pid, sizeof *relative);
    *relative = (struct relative){member, settled, process_tree->census};
}

static struct relative *find(const struct process_tree *process_tree, pid_t pid)
{
    return idmap_get(&process_tree->processes, (uint64_t)pid);
}

void process_tree_add(struct process_tree *process_tree, pid_t pid)
{
    enter(process_tree, pid, true, true);
}

void process_tree_exclude_others(struct process_tree *process_tree)
{
    struct proc_numbers all = proc_list("/proc");
    vector_each (pid, &all.numbers)
        if (!find(process_tree, *pid))
            enter(process_tree, *pid, false, true);
    vector_free(&all.numbers);
}

static bool descends_from_member(const struct process_tree *process_tree, pid_t pid)
{
    for (int generation = 0; pid > 0 && generation < MAX_GENERATIONS; generation++) {
        const struct relative *relative = find(process_tree, pid);
        if (relative)
            return relative->member;
        pid = proc_parent(pid);
    }
    return false;
}

bool process_tree_has(struct process_tree *process_tree, pid_t pid, pid_t parent, pid_t ancestor)
{
    const struct relative *relative = find(process_tree, pid);
    if (relative && (relative->settled || !parent))
        return relative->member;
    bool member = descends_from_member(process_tree, parent ? parent : pid) ||
                  descends_from_member(process_tree, ancestor);
    enter(process_tree, pid, member, member || parent);
    return member;
}

static void forget_the_departed(struct process_tree *process_tree)
{
    struct proc_numbers gone = {0};
    idmap_each (slot, &process_tree->processes) {
        const struct relative *relative = slot->value;
        if (process_tree->census - relative->last_census > CENSUSES_REMEMBERED)
            vector_push(&gone.numbers, (int)slot->key);
    }
    vector_each (pid, &gone.numbers)
        free(idmap_remove(&process_tree->processes, (uint64_t)*pid));
    vector_free(&gone.numbers);
}

struct proc_numbers process_tree_take_census(struct process_tree *process_tree)
{
    struct proc_numbers all = proc_list("/proc"), members = {0};
    process_tree->census++;
    vector_each (pid, &all.numbers) {
        if (process_tree_has(process_tree, *pid, 0, 0))
            vector_push(&members.numbers, *pid);
        find(process_tree, *pid)->last_census = process_tree->census;
    }
    vector_free(&all.numbers);
    forget_the_departed(process_tree);
    return members;
}

void process_tree_free(struct process_tree *process_tree)
{
    idmap_free(&process_tree->processes, free);
}
