/* Reads llvm-mca's report: its summary, instruction table and resource pressure. The text has kept
 * its form for longer than the JSON has. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/memory.h"

struct mca_report {
    double cycles, throughput_cycles; /* for an iteration */
    char unit[32];                    /* the busiest */
    double unit_cycles;
    VECTOR(double) latencies, holds; /* of each instruction: its latency; its cycles on that unit */
};

/* False unless the report is whole. Call mca_report_free either way. */
bool mca_report_read(struct mca_report *report, FILE *stream);
void mca_report_free(struct mca_report *report);
