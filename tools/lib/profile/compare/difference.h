/* How two sets of profiles differ, and whether that is more than chance. compare.h makes one. */
#pragma once

#include "base/notes.h"
#include "profile/profile.h"

/* One quantity on both sides. `low` and `high` bound after - before, for all of them at once.
 * They are NAN where nothing shows how far chance goes; it is then not significant. */
struct change {
    double before, after, low, high;
    bool significant;
};

struct function_change {
    const char *name;
    struct change self, total; /* shares from 0 to 1: running itself, and anywhere on the stack */
};

/* A box of the flame graph: one path from the root, with threads merged. Box 0 is the root. */
struct box_change {
    const char *name;
    uint32_t parent;     /* lower than its own index */
    struct change share; /* with all that it calls */
};

enum spread_source {
    SPREAD_NONE,
    SPREAD_SLICES,
    SPREAD_RUNS,
};

/* What one side's figures rest on. */
struct evidence {
    enum spread_source spread;
    size_t runs, parts; /* the second: the runs or slices whose spread was measured */
    uint64_t samples;
    bool counted; /* the number of samples is known */
};

struct difference {
    const char *before_name, *after_name;
    const char *title; /* NULL: those two names */
    char *headline;    /* the verdict, as a sentence */
    bool judged;       /* if not, there is no verdict and no interval, and the notes say why */
    bool different;
    bool total_known;
    bool total_stands_out;  /* it could not be tested, but moved more than counting explains */
    struct change total;    /* the weight of a run, a second or a request */
    const char *total_unit; /* "ns of CPU time a request" */
    VECTOR(struct function_change) functions; /* significant ones first, then by size of change */
    VECTOR(struct box_change) boxes;
    struct evidence before, after;
    size_t tests;     /* how many shares were tested together, the total included */
    double allowance; /* how many samples counted as one */
    struct notes notes;
};
