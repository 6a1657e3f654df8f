/* Probes as the kernel knows them: lines in tracefs's uprobe_events, each of which makes a
 * tracepoint. An event for such a tracepoint can be opened on a thread and inherited like any
 * other, and the kernel then puts its breakpoint only into the address spaces that have the event.
 *
 * A definition does nothing by itself, but it outlives the process that wrote it. So each set has a
 * random number, in its group's name, and its owner locks the byte of uprobe_events at that offset.
 * The kernel drops the lock when the owner ends, however it ends, and the lock means the same in
 * every namespace. A detached process waits for it and removes the set. If that process is killed
 * too, the next run that defines a probe removes every set whose byte is not locked.
 */
#pragma once

#include "core/uprobes/probe.h"

struct probe_definitions;

/* A tracepoint, for one or more sites of a probe that are alike. */
struct probe_tracepoint {
    uint64_t id;   /* the `config` of its events */
    uint32_t site; /* the first of them */
};

struct probe_tracepoint_list {
    VECTOR(struct probe_tracepoint) tracepoints;
};

/* Fails unless this process may define probes, and changes nothing. */
int probe_definitions_check(struct error *error);
/* An empty set, or NULL. Call it before a command is forked. */
struct probe_definitions *probe_definitions_new(struct error *error);
/* Defines the probe, and appends its tracepoints to `list`. */
int probe_definitions_add(struct probe_definitions *definitions, const struct probe *probe,
                          struct probe_tracepoint_list *list, struct error *error);
/* Removes the set. Close its events first. Takes NULL. */
void probe_definitions_free(struct probe_definitions *definitions);
