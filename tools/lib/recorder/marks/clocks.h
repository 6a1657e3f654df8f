/* Puts the times of marks on cst's clock. Each writer stamps its entries with the clock of its own
 * time namespace, and the log does not say which that is. Only /proc does, while the writer lives.
 *
 * All zeroes is an empty set of clocks.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/idmap.h"
#include "base/memory.h"

struct writer_clocks {
    VECTOR(int64_t) leads_ns; /* how far each clock that was met is ahead of cst's; not 0 */
    struct idmap writers;     /* by pid: those that /proc was asked about in this round */
};

/* Call it before each round of reading, since a process can move to another namespace. */
void writer_clocks_begin_round(struct writer_clocks *clocks);
/* How far the clock of a process is ahead of cst's. The clock is remembered, for entries that are
 * read after the process has ended. False if it has ended already. */
bool writer_clocks_meet(struct writer_clocks *clocks, pid_t pid, int64_t *lead_ns);
/* Converts a time that `pid` wrote. New entries are from between `from_ns` and `until_ns`, which
 * tells the clock of a writer that has ended or moved. Returns 0 if no known clock fits. */
uint64_t writer_clocks_convert(struct writer_clocks *clocks, pid_t pid, uint64_t time_ns,
                               uint64_t from_ns, uint64_t until_ns);
/* The lead of the clock that is furthest behind. It is 0 if that is cst's own. */
int64_t writer_clocks_least_lead_ns(const struct writer_clocks *clocks);
void writer_clocks_free(struct writer_clocks *clocks);
