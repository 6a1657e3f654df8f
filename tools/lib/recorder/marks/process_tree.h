/* The processes that a run is about: those that it names, and those that they start from then on.
 *
 * A log is shared across fork, so it may also hold the marks of a target's parent and siblings.
 * All zeroes is an empty family.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "base/process/proc.h"

struct process_tree {
    struct idmap processes; /* members and strangers alike, by pid */
    uint64_t census;        /* how many were taken */
};

void process_tree_add(struct process_tree *process_tree, pid_t pid);
/* Every other process that exists now is a stranger, even a member's child. */
void process_tree_exclude_others(struct process_tree *process_tree);
/* Whether `pid` belongs. Its parent and another ancestor, each 0 if unknown, settle that even for
 * a process that has ended. */
bool process_tree_has(struct process_tree *process_tree, pid_t pid, pid_t parent, pid_t ancestor);
/* The members that exist now. Also forgets processes long gone, since pids get reused. */
struct proc_numbers process_tree_take_census(struct process_tree *process_tree);
void process_tree_free(struct process_tree *process_tree);
