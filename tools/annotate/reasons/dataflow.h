/* What the code alone says of one iteration of a loop: which results wait for which.
 *
 * It is cruder than llvm-mca, with one latency for each family of instructions on any processor.
 * But it is always there, and it also serves code outside loops. Where llvm-mca has modelled a
 * loop, the chain is mca/chain.h's, and this says only which addresses are scattered. */
#pragma once

#include "annotate/listing/listing.h"

struct dataflow_step {
    size_t index;          /* in the listing; the caller fills in this alone */
    double latency_cycles; /* that it adds to the chain */
    bool scattered;        /* its address comes from data or from scrambling, not from a counter */
};

/* The cycles of the chain in one iteration. The steps are in the order in which they run. If they
 * do not repeat, the chain is the longest from the first of them to the last. */
double dataflow_follow(const struct listing *listing, struct dataflow_step *steps, size_t count,
                       bool repeats);
/* For how long it holds the divider; 0 unless it is a division or a square root. */
double dataflow_divider_cycles(const struct instruction *instruction);
