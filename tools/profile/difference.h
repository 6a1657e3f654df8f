/* How two sets of profiles differ, and whether that is more than chance. compare.h makes one. */
#pragma once

#include "base/notes.h"
#include "profile/profile.h"

/* One quantity on both sides. `low` and `high` bound after - before, for all of them at once. */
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

struct difference {
    const char *before_name, *after_name;
    char *headline; /* the verdict, as a sentence */
    bool different;
    bool total_known;
    struct change total;                      /* the weight of a run, a second or a request */
    const char *total_unit;                   /* "ns of CPU time a request" */
    VECTOR(struct function_change) functions; /* significant ones first, then by size of change */
    VECTOR(struct box_change) boxes;
    struct notes notes;
};
