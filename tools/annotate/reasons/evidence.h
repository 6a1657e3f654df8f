/* What else is known of the instructions of a listing, besides their samples. Each kind of evidence
 * source fills in one of these, and reasons.h weighs them. */
#pragma once

#include "annotate/listing/listing.h"

/* Totals over the whole run. NAN where the evidence source cannot tell. */
struct instruction_counts {
    double executions, cycles;
    double first_level_misses, last_level_misses; /* of data */
    double instruction_misses;
    double mispredictions;
};

struct count_evidence {
    enum reason_source source;
    bool precise;                        /* the counts do not skid */
    bool partial;                        /* the run did less work: ratios hold, totals do not */
    struct instruction_counts *by_index; /* of the listing's instructions; NULL if there are none */
    double total_executions;             /* of the whole program, or NAN */
};

/* One iteration of a loop, by a model of the processor in which every load hits and no branch is
 * missed.
 */
struct loop_model {
    int loop;
    double cycles;            /* for an iteration */
    double throughput_cycles; /* if no instruction waited for another's result */
    double chain_cycles; /* of the longest dependency that is carried from iteration to iteration */
    char unit[32];       /* the busiest execution unit */
    double unit_cycles;
    struct instruction_model {
        size_t index;
        double latency_cycles;
        double unit_cycles; /* for which it holds that unit */
        bool on_chain;
    } * instructions; /* those of the path that was modelled */
    size_t count;
};

struct evidence {
    struct count_evidence measured, simulated;
    VECTOR(struct loop_model) models;
};
