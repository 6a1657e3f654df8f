/* Answers --list. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints the names that -e takes: all, or those that match or contain `pattern`. */
int list_events(const char *pattern, FILE *stream, struct error *error);
