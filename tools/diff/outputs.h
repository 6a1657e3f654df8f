/* The files that -o asks a comparison to be written to. All zeroes is none. */
#pragma once

#include "base/io/outfile.h"
#include "cli/options.h"
#include "profile/compare/difference.h"

struct output {
    struct outfile file;
    void (*write)(const struct difference *difference, FILE *stream);
};

struct outputs {
    VECTOR(struct output) files;
    bool use_stdout;
};

/* Before the comparison, so that a bad name is known at once. A name without an extension, such
 * as "-", gets JSON if `json` is set, and else text. */
int outputs_open(struct outputs *outputs, const struct string_list *names, bool json,
                 struct error *error);
int outputs_write(struct outputs *outputs, const struct difference *difference,
                  struct error *error);
void outputs_close(struct outputs *outputs);
