/* The way from a report's flame graph to the instructions: a command, or with --annotate a link. */
#pragma once

#include "report/options.h"
#include "report/result.h"

struct annotated {
    struct text arguments;
    char *path; /* of the page with the listings: x.code.html, beside x.html */
};

/* Call it before the outputs are written, with all zeroes, and keep it until then. The listings are
 * written by `cst annotate`, so that no other report has to load a disassembler. */
int annotated_prepare(struct annotated *annotated, const struct report_options *options,
                      struct query_result *selected, struct error *error);
void annotated_free(struct annotated *annotated);
