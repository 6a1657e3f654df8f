/* The comments in which folded stacks say what their numbers are. cst writes one line:
 *
 *     # unit=microseconds event=off-cpu 0
 *
 * The format has no comments. The last word is for flamegraph.pl, inferno, speedscope and scripts:
 * those that do not skip the line read a stack of no weight, which they do not draw.
 *
 * Other tools write a line for each field, as in "# unit: ms" and Austin's "# mode: wall". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The event of a profile whose numbers are not samples, and of no known unit. */
#define UNKNOWN_WEIGHT "weight"

/* What the numbers of folded stacks are. */
enum weight_unit {
    UNIT_NOT_GIVEN,
    UNIT_SAMPLES,
    UNIT_MICROSECONDS, /* of elapsed time, unless the event is "cpu" */
    UNIT_NANOSECONDS,
    UNIT_EVENTS,
    UNIT_BYTES,
    UNIT_UNKNOWN, /* but not samples */
};

/* What is not stated is 0. */
struct folded_header {
    enum weight_unit unit;
    char event[64];
    uint64_t scale;  /* 1 in the file stands for so many of the unit */
    uint64_t period; /* every sample weighed this much */
    uint64_t lost;   /* samples that are in no line */
    double bias;     /* as profile_bias */
    bool by_austin;
};

const char *weight_unit_name(enum weight_unit unit);
void folded_header_write(const struct folded_header *header, FILE *stream);
/* Adds what one comment says. Files that were joined have several headers, which must be of one
 * unit. Returns what is wrong with the line, or NULL. */
const char *folded_header_read(struct folded_header *header, const char *line, size_t length);
