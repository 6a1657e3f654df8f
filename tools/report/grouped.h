/* The groups of a result as one profile, in which each group is a root frame and a label. */
#pragma once

#include "report/result.h"

enum group_place {
    GROUP_ABOVE_THREAD, /* "experiment=B;worker;main;...", for folded stacks and pictures */
    GROUP_BELOW_THREAD, /* for pprof, where the thread is a label and no frame */
    GROUP_AS_LABEL,     /* and no frame, for a recording */
};

/* The caller frees it. */
struct profile *grouped_profile(const struct result *result, enum group_place place);
