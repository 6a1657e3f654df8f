/* The address space of each watched process, followed through mmap, fork, exec and exit. */
#pragma once

#include "base/idmap.h"
#include "stacks/address_space.h"
#include "stacks/binaries.h"

struct processes {
    struct binaries *binaries;
    struct idmap by_pid;
};

/* Call with each record, in time order. */
void processes_observe(struct processes *processes, const struct record *record);
/* Forgets every mapping: after a loss, any of them may have been replaced. */
void processes_forget_maps(struct processes *processes);
/* Whether the process is inside exec, where its old stack is gone and its new one not yet made.
 * `mapped`: its user-mode address is in known code, which shows that exec is over. */
bool processes_is_loading(struct processes *processes, int32_t pid, bool mapped);
/* Empty for a process of which nothing is known. */
const struct address_space *processes_space(const struct processes *processes, int32_t pid);
/* The file that it runs, which is the first that exec maps. NULL if none is known. */
struct binary *processes_program(const struct processes *processes, int32_t pid);
/* Forgets the processes that are gone, and marks the binaries of the others `in_use`. */
void processes_mark_binaries(struct processes *processes);
void processes_free(struct processes *processes);
