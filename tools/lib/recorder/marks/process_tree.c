#include "recorder/marks/process_tree.h"

enum {
    MAX_GENERATIONS = 64,
    /* Marks and orphans that name an ended process may turn up a little later. */
    SCANS_REMEMBERED = 8
};

struct process {
    bool member;
    bool settled; /* false if only /proc says that it is no member: it may be a member's orphan */
    uint64_t last_scan;
};

static void enter(struct process_tree *tree, pid_t pid, bool member, bool settled)
{
    struct process *process = idmap_ensure(&tree->processes, (uint64_t)pid, sizeof *process);
    *process = (struct process){member, settled, tree->scans};
}

static struct process *find(const struct process_tree *tree, pid_t pid)
{
    return idmap_get(&tree->processes, (uint64_t)pid);
}

void process_tree_add(struct process_tree *tree, pid_t pid)
{
    enter(tree, pid, true, true);
}

void process_tree_exclude_others(struct process_tree *tree)
{
    struct proc_numbers all = proc_list("/proc");
    vector_each (pid, &all.numbers)
        if (!find(tree, *pid))
            enter(tree, *pid, false, true);
    vector_free(&all.numbers);
}

static bool descends_from_member(const struct process_tree *tree, pid_t pid)
{
    for (int generation = 0; pid > 0 && generation < MAX_GENERATIONS; generation++) {
        const struct process *process = find(tree, pid);
        if (process)
            return process->member;
        pid = proc_parent(pid);
    }
    return false;
}

bool process_tree_has(struct process_tree *tree, pid_t pid, pid_t parent, pid_t ancestor)
{
    const struct process *process = find(tree, pid);
    if (process && (process->settled || !parent))
        return process->member;
    bool member =
        descends_from_member(tree, parent ? parent : pid) || descends_from_member(tree, ancestor);
    enter(tree, pid, member, member || parent);
    return member;
}

static void forget_ended(struct process_tree *tree)
{
    struct proc_numbers gone = {0};
    idmap_each (slot, &tree->processes) {
        const struct process *process = slot->value;
        if (tree->scans - process->last_scan > SCANS_REMEMBERED)
            vector_push(&gone.numbers, (int)slot->key);
    }
    vector_each (pid, &gone.numbers)
        free(idmap_remove(&tree->processes, (uint64_t)*pid));
    vector_free(&gone.numbers);
}

struct proc_numbers process_tree_scan(struct process_tree *tree)
{
    struct proc_numbers all = proc_list("/proc"), members = {0};
    tree->scans++;
    vector_each (pid, &all.numbers) {
        if (process_tree_has(tree, *pid, 0, 0))
            vector_push(&members.numbers, *pid);
        find(tree, *pid)->last_scan = tree->scans;
    }
    vector_free(&all.numbers);
    forget_ended(tree);
    return members;
}

void process_tree_free(struct process_tree *tree)
{
    idmap_free(&tree->processes, free);
}
