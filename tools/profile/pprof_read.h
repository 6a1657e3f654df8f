/* Reads a pprof file from memory, whichever tool wrote it. Nothing in it is trusted.
 *
 * It keeps labels, inlined lines, mappings and build ids. The label "thread" becomes the row's
 * thread, and an address that has no name becomes "module+0xOFFSET". */
#pragma once

#include "profile/profile.h"
#include "profile/read_limits.h"

/* `bytes` may be gzipped. `metric` is one of the file's sample types, or one of cst's words for it
 * (wait, memory), or NULL for the file's default; any other is a usage error that lists them.
 * The profile's strings are in `table`, which may have grown even after a failure. An exceeded
 * limit has the code EFBIG. */
struct profile *pprof_read(const void *bytes, size_t size, const char *metric,
                           struct read_limits limits, struct stack_table *table,
                           struct notes *notes, struct error *error);
