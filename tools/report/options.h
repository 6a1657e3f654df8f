/* The command line of `cst report`. */
#pragma once

#include "cli/query_options.h"

struct report_options {
    struct query_options asked;
    struct string_list inputs, outputs, by;
    const struct remote *remote; /* if a fleet is asked */
    uint64_t top;
    bool json, info, events, annotate;
};

/* Exits after --help and after bad usage. */
void report_options_parse(struct report_options *options, int argc, char **argv);
void report_options_free(struct report_options *options);
