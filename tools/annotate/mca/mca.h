/* llvm-mca, set to model one processor. */
#pragma once

#include "annotate/listing/listing.h"
#include "annotate/mca/report.h"

struct mca {
    char *program;
    enum architecture architecture;
    char cpu[64];
    /* How much of the latency of `add (%rax),%rbx` is the load, which %rbx need not wait for. */
    double load_cycles, vector_load_cycles;
};

/* `cpu` is NULL for this machine's, or the nearest that llvm-mca knows; `notes` says which. Call
 * mca_close either way. */
int mca_open(struct mca *mca, enum architecture architecture, const char *cpu, struct notes *notes,
             struct error *error);
void mca_close(struct mca *mca);

/* Models `lines` as a loop, without those that are NULL. One that llvm-mca refuses is made NULL.
 * The caller frees the report either way. */
int mca_run(const struct mca *mca, const char **lines, size_t count, struct mca_report *report,
            struct error *error);

/* LLVM's names for the kin of the processor in `cpuinfo`, newest first, ending in NULL. */
const char *const *mca_relatives(enum architecture architecture, const char *cpuinfo);
