/* Reads a pprof file from memory, whichever tool wrote it. Nothing in it is trusted.
 *
 * It keeps labels, inlined lines, mappings and build ids. The label "thread" becomes the row's
 * thread, and an address that has no name becomes "module+0xOFFSET". */
#pragma once

#include "profile/formats/read_limits.h"
#include "profile/profile.h"

/* `bytes` may be gzipped. `metric` is one of the file's sample types, or one of cst's words for it
 * (wait, memory), or NULL for the file's default; any other is a usage error that lists them.
 * The profile's strings are in `table`, which may have grown even after a failure. An exceeded
 * limit has the code EFBIG. */
struct profile *pprof_read(const void *bytes, size_t size, const char *metric,
                           struct read_limits limits, struct stack_table *table,
                           struct notes *notes, struct error *error);

struct profile_list {
    VECTOR(struct profile *) profiles;
};

/* For a store: a profile for each of the file's sample types, except one that only counts the
 * samples of the others. An address in a known module keeps no lines if it came with none, and
 * labels that are numbers, such as the size of an allocation, are left out. The caller frees the
 * list, even after a failure. */
int pprof_read_all(const void *bytes, size_t size, struct read_limits limits,
                   struct stack_table *table, struct profile_list *list, struct error *error);
void profile_list_free(struct profile_list *list);
