/* `-o FILE.cst`, for the tools that can write a recording beside their other outputs. */
#pragma once

#include <stdio.h>

#include "capture/capture.h"
#include "cli/options.h"

/* Takes the name that ends in .cst out of `paths`; NULL if there is none. Exits if there are two.
 */
const char *recording_option_take(struct string_list *paths);
/* capture_open, under this tool's name and its target's. `others`: the outputs that remain, or
 * NULL if the run has a result of its own in any case. */
struct capture *recording_option_open(const char *path, const struct string_list *others,
                                      struct recorder *recorder, struct stacks *stacks,
                                      struct error *error);
/* "Recorded run.cst", and the command that reads it. */
void recording_option_print(const char *path, FILE *stream);
