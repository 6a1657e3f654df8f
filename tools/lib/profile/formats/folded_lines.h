/* The syntax of folded stacks: splits the text into stacks and their numbers. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "profile/formats/folded_header.h"

struct folded_line {
    const char *stack; /* points into the text */
    size_t length, number;
    uint64_t whole;
    double fraction; /* the value is their sum */
};

struct folded_lines {
    VECTOR(struct folded_line) lines;
    struct folded_header header;
};

/* Skips blank lines, and takes the header from the comments. The caller frees the lines, even after
 * a failure. */
int folded_lines_split(const char *text, size_t size, struct folded_lines *result,
                       struct error *error);
