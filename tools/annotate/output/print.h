/* The listing for a terminal: print_summary.c has what comes first, print_code.c the instructions,
 * and print_words.c what they share. */
#pragma once

#include "annotate/annotation.h"
#include "annotate/listing/line_totals.h"

struct printer {
    const struct annotation *annotation;
    const struct listing *listing;
    FILE *stream;
};

enum {
    AMOUNT_COLUMNS = 24 /* what print_amount takes */
};

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_FAINT,
    STYLE_SOURCE,
    STYLE_REASON,
};

annotation_writer annotation_write_text;
void print_code(const struct printer *printer);

/* Does nothing but on a terminal. */
void print_style(const struct printer *printer, enum style style);
/* The heading of the next, and a share of the function with its margin and its samples. */
void print_amount_heading(const struct printer *printer);
void print_amount(const struct printer *printer, struct amount amount);
/* Adds "kernels.c:42". */
void add_place(struct text *text, const struct listing *listing, struct source_line line);
/* Adds the same, and the line's text without its indentation if that is known. */
void add_source(struct text *text, const struct printer *printer, struct source_line line);
/* Prints valid UTF-8, cut with "…" to `columns` unless that is 0. Returns the columns taken. */
size_t print_cut(const struct printer *printer, const char *text, size_t columns);
/* The columns that are left after `used`, for print_cut. */
size_t columns_left(const struct printer *printer, size_t used);
