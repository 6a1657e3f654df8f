/* The files that -o names, or else the terminal. All zeroes is a set with none. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/options.h"
#include "base/io/outfile.h"

struct output {
    struct outfile file;
    const struct output_format *format;
};

struct outputs {
    VECTOR(struct output *) all;
    bool need_listings, need_stacks;
};

/* Call before the run. */
int outputs_open(struct outputs *outputs, const struct annotate_options *options,
                 struct error *error);
/* Writes every one that it can, and reports the first that it cannot. */
int outputs_write(struct outputs *outputs, const struct annotation *annotation,
                  struct error *error);
void outputs_close(struct outputs *outputs);
