/* A tool's --help, made from its struct command. */
#pragma once

#include <stdio.h>

#include "cli/options.h"

/* `options` is the whole table: the tool's own and the shared ones. */
void help_print(const struct command *command, const struct option_spec *options, FILE *stream);
