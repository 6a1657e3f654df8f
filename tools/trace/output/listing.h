/* `cst trace --list`: the events that can be traced here. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints the names that -e takes: all, or those that match or contain `pattern`. */
int trace_listing_print(const char *pattern, FILE *stream, struct error *error);
