/* The target's lineage: which threads belong to it, and when. Part of perf_stream.
 *
 * Other events follow the target because new threads inherit them. A probe cannot: the kernel would
 * read its path again, from the target's memory and with the target's privileges, and make fork
 * fail. So a probe is opened on whole CPUs, and the hits of strangers are dropped here.
 */
#pragma once

#include "base/idmap.h"
#include "recorder/cpu_rings.h"
#include "recorder/perf_stream.h"

enum {
    LINEAGE_RING_BYTES = 256 * 1024 /* what its source asks for as a side ring */
};

/* All zeroes is a closed lineage. */
struct lineage {
    struct cpu_rings rings;
    struct fd_list opened;
    struct perf_event_attr layout;
    struct idmap threads;
};

/* Begins to follow the threads of `scopes` and their descendants, on behalf of `source`. */
int lineage_open(struct lineage *lineage, struct source *source, const struct scope_list *scopes,
                 struct error *error);
/* A thread's birth is recorded before it runs, so afterwards every earlier hit can be judged. */
void lineage_catch_up(struct lineage *lineage, struct notes *notes);
bool lineage_has(const struct lineage *lineage, pid_t tid, uint64_t time_ns);
void lineage_close(struct lineage *lineage);
