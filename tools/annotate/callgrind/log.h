/* What went wrong, from the logs that `valgrind -v` keeps of each process. */
#pragma once

#include <stdio.h>

#include "annotate/callgrind/copies.h"

/* All zeroes to begin with. */
struct simulation_log {
    struct text failure; /* a clause on the first; empty if there was none */
    bool debug_failure;  /* it lay in reading debug information */
    struct unreadable_files unreadable;
};

void simulation_log_read(struct simulation_log *log, FILE *stream);
void simulation_log_free(struct simulation_log *log);
