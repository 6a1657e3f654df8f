/* A tool's man page, and its options for the shell's completion, made from its struct command. */
#pragma once

#include <stdio.h>

#include "cli/options.h"

/* In both, `options` is the whole table: the tool's own and the shared ones. */
void manual_print(const struct command *command, const struct option_spec *options, FILE *stream);
/* A line for each spelling of each option, with the name of its value if it has one: "-o FILE". */
void manual_print_words(const struct option_spec *options, FILE *stream);
