/* A comparison for a terminal, and as JSON. */
#pragma once

#include <stdio.h>

#include "profile/compare/difference.h"

/* Shows at most `top` functions. */
void print_text(const struct difference *difference, size_t top, FILE *stream);
void print_json(const struct difference *difference, FILE *stream);
