/* The simulated evidence source: the command, run again under Valgrind's callgrind, which counts
 * how often each instruction ran, missed a cache or was mispredicted.
 *
 * That run reads cst's standard input again if it is a file, and otherwise /dev/null. Its output is
 * dropped, and the first run's files are put back if it overwrites them. Its threads and children
 * are followed.
 */
#pragma once

#include "annotate/reasons/evidence.h"

#define SIMULATION_LIMIT_NS UINT64_C(30000000000)

struct simulation_spec {
    char *const *argv;
    uint64_t limit_ns;   /* then it is stopped, and its counts so far are used. 0: the default */
    uint64_t sampled_ns; /* how long the command took without Valgrind; 0 if unknown */
    uint64_t first_run_wall_ns; /* when that run began; 0 if unknown */
    off_t input_offset;         /* where it began to read the standard input */
};

/* Fills in `simulated` of evidence[i] for each listing i; the caller frees its by_index. What was
 * simulated goes to `notes`. So does a failure, which leaves by_index NULL and returns false. */
bool simulation_run(const struct listings *listings, struct evidence *evidence,
                    const struct simulation_spec *spec, struct notes *notes);
