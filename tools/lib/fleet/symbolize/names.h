/* Names frames long after they were sampled, by build id and offset, from directories of symbols
 * and from debuginfod. Nothing is written to the store, so old counts gain names when symbols
 * arrive.
 */
#pragma once

#include "base/notes.h"
#include "profile/stack_table.h"

struct fleet_symbolizer;

/* Directories are searched to any depth, and again when they change. `debuginfod_urls` may be NULL.
 */
struct fleet_symbolizer *fleet_symbolizer_new(const char *const *directories,
                                              size_t directory_count, const char *debuginfod_urls,
                                              struct error *error);
void fleet_symbolizer_free(struct fleet_symbolizer *names);

/* Renames each frame whose build it has, with lines and inlined functions. Others keep the name
 * that they came with, or get "module+0xOFFSET", and a note gives the builds that are missing. What
 * is not fetched by the deadline (of clock_now_ns) goes on loading for next time. Any thread may
 * call it, and `names` may be NULL. */
void fleet_symbolizer_apply(struct fleet_symbolizer *names, struct stack_table *table,
                            uint64_t deadline_ns, struct notes *notes);
