/* Names frames long after they were sampled, by build id and offset, from folders of symbols and
 * from debuginfod. Nothing is written to the store, so old counts gain names when symbols arrive.
 */
#pragma once

#include "base/notes.h"
#include "profile/stack_table.h"

struct late_names;

/* Folders are searched to any depth, and again when they change. `debuginfod_urls` may be NULL. */
struct late_names *late_names_new(const char *const *folders, size_t folder_count,
                                  const char *debuginfod_urls, struct error *error);
void late_names_free(struct late_names *names);

/* Renames each frame whose build it has, with lines and inlined functions. Others keep the name
 * that they came with, or get "module+0xOFFSET", and a note gives the builds that are missing. What
 * is not fetched by the deadline (of clock_now_ns) goes on loading for next time. Any thread may
 * call it, and `names` may be NULL. */
void late_names_apply(struct late_names *names, struct stack_table *table, uint64_t deadline_ns,
                      struct notes *notes);
