/* What to trace: the kernel's events, and cst's own, which need no privilege. */
#pragma once

#include <stdio.h>

#include "analysis/timeline.h"

struct selection {
    struct event_list list;
    struct timeline_options options; /* points into `list` */
};

/* Adds the events of one -e. One that is named twice is traced once. */
int selection_add(struct selection *selection, const char *names, struct error *error);
/* Prints the names that -e takes: all, or those that match or contain `pattern`. */
int selection_list(const char *pattern, FILE *stream, struct error *error);
