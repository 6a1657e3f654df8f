/* `cst count --list`: the events that have a name here, and which of them really open. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Prints those whose name or kind holds `pattern`, which may have * ? and []. NULL means all. */
int count_listing_print(const char *pattern, bool as_json, struct error *error);
