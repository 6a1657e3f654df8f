/* Ground truth: the service's own record of what it did. Each worker keeps one, without locks, and
 * they are added up after the run. A zeroed struct is an empty record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The leaf functions whose CPU time is recorded. */
enum function {
    JSON_PARSE,
    VERIFY_SIGNATURE,
    DB_QUERY,
    RENDER_RESPONSE,
    POOL_SPIN,
    FUNCTION_COUNT,
};

struct stall {
    uint64_t time_ns, duration_ns, tid, request_id;
    bool spinning;
};

struct truth {
    uint64_t cpu_ns[FUNCTION_COUNT];
    uint64_t retries;
    uint64_t *latencies_ns;
    size_t request_count, request_capacity;
    struct stall *stalls;
    size_t stall_count;
};

void truth_add_request(struct truth *truth, uint64_t latency_ns);
void truth_add_stall(struct truth *truth, const struct stall *stall);
void truth_merge(struct truth *total, const struct truth *part);
/* Writes the last members of a JSON object. Sorts the latencies and the stalls. */
void truth_write(FILE *output, struct truth *truth, uint64_t elapsed_ns, uint64_t process_cpu_ns);
void truth_free(struct truth *truth);
