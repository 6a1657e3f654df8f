/* What cst sample leaves behind: the profile's files, a recording, and a table of functions. */
#pragma once

#include "capture/capture.h"
#include "cli/profile_files.h"
#include "models/sample/sampler.h"
#include "sample/options.h"

struct waits;

/* It starts with the first three set, and the rest zero. */
struct sample_output {
    const struct sample_options *options;
    struct recorder *recorder;
    struct stacks *stacks;
    struct profile_files files;
    struct capture *capture; /* or NULL */
    char *title;
};

/* Before recorder_open. A recording gets the samples, and always waits, requests and counts.
 * Either of `sampler` and `waits` may be NULL. */
int sample_output_open(struct sample_output *output, struct sampler *sampler, struct waits *waits,
                       struct error *error);
/* After the run: writes the files, and prints the result. */
int sample_output_write(struct sample_output *output, struct profile *profile, struct error *error);
/* After profile_files_close and recorder_free. */
void sample_output_free(struct sample_output *output);
