/* The functions of an open file: where each lies, and what it is called.
 *
 * A compiler may move a function's unlikely code away, as "f.cold". That is a part of f. A copy
 * that it specialises, such as "f.constprop.0", is a function of its own with the same name. */
#pragma once

#include "annotate/listing/file.h"

struct code_range {
    uint64_t start, end;
};

struct code_ranges {
    VECTOR(struct code_range) list;
};

/* The unbroken piece of a function that holds `address`: by its symbol, else by its unwinding
 * entry, else all that lies between its neighbours. False if that is not code. */
bool listing_function_piece(const struct listing_file *file, uint64_t address,
                            struct code_range *piece);
/* The entry of the function that a piece belongs to. */
uint64_t listing_function_entry(const struct listing_file *file, struct code_range piece);
/* Adds all the pieces of the function at `entry`, by address. */
void listing_function_pieces(const struct listing_file *file, uint64_t entry,
                             struct code_ranges *pieces);

/* Replaces `list` with the function at `address` and those inlined there, outermost first. */
void listing_function_lines(const struct listing_file *file, uint64_t address,
                            struct source_lines *list);
/* Three names for the code at an address, which the caller frees: "sum", as in a profile;
 * "sum.cold"; and "sum(int) [clone .cold]". */
char *listing_function_name(const struct listing_file *file, uint64_t address);
char *listing_function_label(const struct listing_file *file, uint64_t address);
char *listing_function_symbol(const struct listing_file *file, uint64_t address);

/* Whether the user's `typed` means the function `name`, which has no parameters. Its namespaces and
 * template arguments may be left out, unless `exactly`. */
bool listing_name_matches(const char *typed, const char *name, bool exactly);
/* The same for a symbol, which may also be typed as it is, or with its parameters. */
bool listing_symbol_matches(const char *typed, const char *symbol, bool exactly);
