/* A function's control-flow graph, after a depth-first search from its entry.
 *
 * Jump tables are not read. A computed jump is taken to reach each block after it that nothing else
 * leads to, so the loop around a switch is found. */
#pragma once

#include "annotate/listing/listing.h"

enum {
    NO_BLOCK = -1
};

struct indexes {
    VECTOR(int) list;
};

struct block {
    size_t first, last;
    struct indexes next, previous;
    size_t visited; /* how many of `next` the search has followed */
    bool reached;
    int entered, left; /* when the search came and went: what it found meanwhile lies below */
    int header;        /* of the innermost loop that holds it; for a header, of the loop around */
    bool is_header;
    int loop;
};

struct flow_graph {
    struct listing *listing;
    VECTOR(struct block) blocks;
    int *block_of; /* by instruction */
    struct indexes postorder;
    int clock;
};

/* Also sets `begins_block` in the instructions, of which there must be some. */
void flow_graph_make(struct flow_graph *graph, struct listing *listing);
void flow_graph_free(struct flow_graph *graph);
