/* Which of a command's programs the preloaded object could not see into.
 *
 * One that never loads the object cannot say so. But the program before it announced the exec, so
 * it shows as an exec that no load answers. All zeroes is an empty account. */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "base/notes.h"
#include "recorder/preload/layout.h"

struct preload_programs {
    struct idmap processes;
    size_t kept;                   /* of them, when old ones were last forgotten */
    struct notes own_malloc, go;   /* the names of such programs */
    uint64_t command, other_loads; /* the command's process, and loads in any other */
    uint32_t command_kind;         /* the news of its latest load */
};

/* The first news must be the exec of the command. */
void preload_programs_hear(struct preload_programs *programs, const struct preload_news *news);

/* Adds a note for each reason that some program's `bytes` ("bytes sent") were not seen, and returns
 * the first, which the caller frees, or NULL. An exec after `settled_ns` may still be under way. */
char *preload_programs_explain(const struct preload_programs *programs, bool allocations,
                               const char *bytes, uint64_t settled_ns, struct notes *notes);
/* Whether all that was seen is what started the command, such as env or a script. */
bool preload_programs_saw_only_launchers(const struct preload_programs *programs, bool allocations);
void preload_programs_free(struct preload_programs *programs);
