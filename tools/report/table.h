/* A table for a terminal, whose columns are as wide as what they hold. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/memory.h"

enum alignment {
    LEFT,
    RIGHT
};

struct table_cell {
    char *text;
    enum alignment alignment;
    bool ends_row;
};

struct table {
    VECTOR(struct table_cell) cells;
};

/* Any bytes will do: they are made printable, and cut if very long. */
PRINTF_LIKE(3)
void table_add(struct table *table, enum alignment alignment, const char *format, ...);
void table_end_row(struct table *table);
/* Prints the table and empties it. */
void table_print(struct table *table, FILE *stream);
