/* Hands the preloaded object and its shared memory to a command. Both are files in memory, so an
 * installation needs no extra path and nothing is left behind. */
#pragma once

#include "recorder/preload/layout.h"
#include "recorder/target/target.h"

struct preload_handover {
    int object_fd, memory_fd;
    struct preload_header *header; /* NULL while closed; else the start of the whole mapping */
};

/* Before target_hold. `pid_namespace` is the inode of cst's. No ring is wanted yet. */
int preload_handover_open(struct preload_handover *handover, struct target *target,
                          uint32_t pid_namespace, struct error *error);
/* Processes that live on stop sampling, and the memory is given back. */
void preload_handover_close(struct preload_handover *handover);

/* The descriptor of the object that was last handed over, or -1. An ordinary user has no other way
 * to open the file behind the command's mapping of it. */
int preload_handover_object_fd(void);
