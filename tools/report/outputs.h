/* The files of -o. A profile's formats are those of `cst sample`; .json is the form of --json, and
 * .cst a recording of the selection. All zeroes is none. */
#pragma once

#include "cli/profile_files.h"
#include "report/result.h"
#include "store/recording.h"

struct outputs {
    struct profile_files drawn, pprof; /* they differ in where a group's frame goes */
    VECTOR(struct outfile *) documents;
    struct string_list recordings;
    bool needs_time, needs_labels, uses_stdout;
};

/* Call it before the work, so that a bad path is known at once. */
int outputs_open(struct outputs *outputs, const struct string_list *names, struct error *error);
/* `original` is the run of the first input, or NULL. Adds to the result's notes if folded stacks
 * have to count in another unit. */
int outputs_write(struct outputs *outputs, const struct result *result,
                  const struct stored_run *original, struct error *error);
void outputs_close(struct outputs *outputs);
