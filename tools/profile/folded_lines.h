/* The syntax of folded stacks: splits the text into stacks and their numbers. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct folded_line {
    const char *stack; /* points into the text */
    size_t length, number;
    uint64_t whole;
    double fraction; /* the value is their sum */
};

struct folded_lines {
    VECTOR(struct folded_line) lines;
};

/* Skips blank lines and comments. The caller frees the lines, even after a failure. */
int folded_lines_split(const char *text, size_t size, struct folded_lines *result,
                       struct error *error);
