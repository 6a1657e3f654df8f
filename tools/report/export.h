/* Writes a selection as a recording of its own, to be passed on without the rest of the run or the
 * table of requests. Its samples are labelled, and summed within each slice of time. */
#pragma once

#include "profile/profile.h"
#include "store/recording_writer.h"
#include "store/selector.h"

/* Adds a profile as the stream of that metric. Its table is the writer's. */
void export_profile(struct recording_writer *writer, const struct profile *profile,
                    const char *metric);
/* `original` gives the machine and the command, and may be NULL. */
int export_finish(struct recording_writer *writer, const struct profile *profile,
                  const struct stored_run *original, const struct selector *where,
                  struct error *error);
