/* Where the results go, and in which form: each -o file, or else the terminal. */
#pragma once

#include "base/io/outfile.h"
#include "cli/options.h"
#include "models/count/counts.h"

struct output_options {
    struct string_list paths; /* -o */
    const char *separator;    /* -x, or NULL */
    bool json;
    uint64_t interval_ns; /* -I, or 0 */
};

struct outputs {
    const struct output_options *options;
    VECTOR(struct output) files;
    char *target_name, *shared_title;
    size_t intervals_written;
};

int outputs_open(struct outputs *outputs, const struct output_options *options,
                 const struct target_spec *target, struct error *error);
/* Writes and flushes one interval, which ended `offset_ns` into the run, at `time_ns`. Returns
 * false once nobody is left to read it. */
bool outputs_interval(struct outputs *outputs, const struct counts *counts, uint64_t offset_ns,
                      uint64_t time_ns);
/* Writes the totals and the notes, and gives the files their names. */
int outputs_finish(struct outputs *outputs, const struct counts *totals, const struct notes *notes,
                   int exit_status, struct error *error);
/* Discards the files that were not finished. */
void outputs_close(struct outputs *outputs);
