/* Turns the ids that a thread in a container knows itself by into those that cst sees.
 *
 * Only /proc connects the two, so a thread must be alive when it is first asked about.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/idmap.h"

struct outer_id {
    pid_t pid, tid;
};

struct translator {
    uint32_t own_namespace;
    struct idmap threads; /* by namespace and inner tid */
    uint64_t now_ns;
    unsigned searches_left;
};

void translator_init(struct translator *translator);
/* Call it before each round of reading. A round gets a few searches of /proc, whatever a log holds.
 */
void translator_begin_round(struct translator *translator, uint64_t now_ns);
/* A process is found by its first thread, whose tid is the pid. */
bool translator_find(struct translator *translator, uint32_t pid_namespace, uint32_t inner_tid,
                     struct outer_id *outer);
void translator_free(struct translator *translator);
