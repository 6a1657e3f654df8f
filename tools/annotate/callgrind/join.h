/* Adds callgrind's counts to the instructions of listings, by file and address. */
#pragma once

#include "annotate/callgrind/copies.h"
#include "annotate/reasons/evidence.h"

struct simulation_join {
    const struct listings *listings;
    struct evidence *evidence; /* for each; `simulated.by_index` is made at its first count */
    const struct unreadable_files *copied;
    const char *directory; /* of the copies */
    double total_executions;

    char *object;                /* of the last counts */
    VECTOR(size_t) its_listings; /* indexes */
};

/* A simulated_visitor. */
void simulation_join_add(void *context, const char *object, uint64_t address,
                         const struct instruction_counts *counts);
void simulation_join_free(struct simulation_join *join);
