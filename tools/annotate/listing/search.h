/* Finds the functions to list. The profile's names say which files are worth opening. The files say
 * which function a sample is in, since two functions may have one name. */
#pragma once

#include "annotate/listing/function.h"

struct found_function {
    struct listing_file *file;
    uint64_t entry;
    struct amount amount;
    bool inlined; /* it only holds the function that was asked for */
};

struct listing_search {
    struct stack_table *table;
    const struct listing_options *options;
    struct notes *notes;
    struct symbol_directories *directories;
    VECTOR(struct listing_file) files;
    VECTOR(struct found_function) found; /* most samples first */
};

/* Both find at least one, or fail. They may find more than `limit`. */
int listing_search_hottest(struct listing_search *search, size_t limit, struct error *error);
int listing_search_named(struct listing_search *search, size_t limit, struct error *error);
void listing_search_free(struct listing_search *search);

/* The steps of a search. A module's file is added when first asked for, which moves the others. */
struct listing_file *listing_search_file(struct listing_search *search,
                                         const struct module *module);
