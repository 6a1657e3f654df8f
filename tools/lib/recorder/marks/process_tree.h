/* The processes that a run is about: those that it names, and those that they start from then on.
 *
 * A log is shared across fork, so it may also hold the marks of a target's parent and siblings.
 * All zeroes is an empty tree.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "base/process/proc.h"

struct process_tree {
    struct idmap processes; /* members and non-target processes alike, by pid */
    uint64_t scans;         /* how many times /proc has been listed */
};

void process_tree_add(struct process_tree *tree, pid_t pid);
/* Every other process that exists now is outside the tree, even a member's child. */
void process_tree_exclude_others(struct process_tree *tree);
/* Whether `pid` belongs. Its parent and another ancestor, each 0 if unknown, settle that even for
 * a process that has ended. */
bool process_tree_has(struct process_tree *tree, pid_t pid, pid_t parent, pid_t ancestor);
/* The members that exist now. Also forgets processes long gone, since pids get reused. */
struct proc_numbers process_tree_scan(struct process_tree *tree);
void process_tree_free(struct process_tree *tree);
