/* The names of one build, loaded from whichever of its files can be had.
 *
 * Frames hold file offsets, and symbols hold addresses. The program itself says how the two relate.
 * A separate debug file does not, since its segments are empty, but linkers keep to a rule by which
 * it can be worked out. */
#pragma once

#include "base/notes.h"
#include "fleet/symbolize/directories.h"
#include "stacks/symbols/names.h"

struct symbol_build {
    struct binary binary;
    struct names *names;
    bool offsets_inferred;
};

/* These two are slow, and give NULL if there is nothing to be had. */
struct symbol_build *symbol_build_from_files(const char *build_id, struct build_files files);
/* Asks the servers of DEBUGINFOD_URLS, until *deadline_ns. */
struct symbol_build *symbol_build_download(const char *build_id, _Atomic uint64_t *deadline_ns);
void symbol_build_free(struct symbol_build *build);

/* Renames a frame of that build, if a symbol covers it. */
void symbol_build_name(struct symbol_build *build, struct stack_table *table, frame_id frame,
                       struct notes *notes);
