/* Why the hot instructions of a function are slow.
 *
 * The samples say how long a loop really took. The evidence says what each cause could have cost
 * it. A cause is named only if it fits into that time and accounts for a good part of it. */
#pragma once

#include "annotate/reasons/evidence.h"

enum verdict_kind {
    VERDICT_EXPLAINED,
    VERDICT_FLAT_OUT, /* it runs about as fast as instructions can be issued: nothing to blame */
    VERDICT_UNEXPLAINED,
};

/* Of one hot loop, without the loops inside it; or of the part of a function that is in none. */
struct verdict {
    int loop;             /* or NO_LOOP */
    struct amount amount; /* its own */
    enum verdict_kind kind;
    double iteration_ns,
        iteration_instructions; /* of an iteration, or of a call. NAN if they were not counted */
    struct reason reasons[REASONS_MAX]; /* likeliest first */
    size_t reason_count;
    char summary[240]; /* a sentence on its pace; the reasons are not repeated in it */
};

struct verdicts {
    VECTOR(struct verdict) all; /* most samples first */
};

struct reasons_options {
    bool weight_is_time; /* as the profile has it */
    /* The samples cover one whole run, of the command that was simulated. Only then is time divided
     * by executions. */
    bool same_work;
    double cycle_ns; /* from reasons_measure_cycle_ns(); 0 if unknown */
};

/* Fills in the instructions' reasons, and adds to `verdicts`, which may start as all zeroes. Any
 * part of the evidence may be missing. A reason stands on the hot instruction and on its culprit.
 */
void reasons_find(struct listing *listing, const struct evidence *evidence,
                  const struct reasons_options *options, struct verdicts *verdicts,
                  struct notes *notes);
void verdicts_free(struct verdicts *verdicts);
/* "explained", "flat-out" or "unexplained". */
const char *verdict_kind_name(enum verdict_kind kind);
/* What to try against a cause, as a sentence. */
const char *reason_advice(enum reason_kind kind);

/* The length of this processor's cycle, by timing a chain of instructions for a few ms. */
double reasons_measure_cycle_ns(void);
