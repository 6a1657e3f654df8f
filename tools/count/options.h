/* The command line of cst count. */
#pragma once

#include "count/output/output.h"

struct count_options {
    struct target_spec target;
    struct string_list events;
    uint64_t runs;
    bool list;
    struct output_options output;
};

/* Exits after --help and after bad usage. The result lasts as long as the program. */
const struct count_options *count_options_parse(int argc, char **argv);
/* Appends the events of -e, or else the default ones. */
int count_options_events(struct event_list *events, struct notes *notes, struct error *error);
