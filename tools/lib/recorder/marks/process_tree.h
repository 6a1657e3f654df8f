/* The processes that a run is about: those that it names, and those that they start from then on.
 *
 * A log is shared across fork, so it may also hold the marks of a target's parent and siblings.
 * All zeroes is an empty family.
 */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "base/process/proc.h"

struct family {
    struct idmap processes; /* members and strangers alike, by pid */
    uint64_t census;        /* how many were taken */
};

void family_add(struct family *family, pid_t pid);
/* Every other process that exists now is a stranger, even a member's child. */
void family_exclude_others(struct family *family);
/* Whether `pid` belongs. Its parent and another ancestor, each 0 if unknown, settle that even for
 * a process that has ended. */
bool family_has(struct family *family, pid_t pid, pid_t parent, pid_t ancestor);
/* The members that exist now. Also forgets processes long gone, since pids get reused. */
struct proc_numbers family_take_census(struct family *family);
void family_free(struct family *family);
