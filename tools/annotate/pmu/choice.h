/* Which hardware event answers each question on this CPU, and how precisely. Part of pmu_evidence.
 *
 * The vendor's own events come first, by their names in libpfm4: they count at retirement, and can
 * name the very instruction. The kernel's generic events are the last resort. */
#pragma once

#include "core/events/pmu_kinds.h"

enum pmu_role {
    ROLE_CYCLES,
    ROLE_INSTRUCTIONS,
    ROLE_FIRST_LEVEL_MISSES,
    ROLE_LAST_LEVEL_MISSES,
    ROLE_INSTRUCTION_MISSES,
    ROLE_MISPREDICTIONS,
    ROLE_COUNT
};

struct pmu_choice {
    enum pmu_role role;
    const struct core_kind *kind; /* NULL where all cores are alike */
    const char *name;
    struct perf_event_attr attr; /* of user mode, with its precise_ip and its sample_period */
};

struct pmu_choices {
    VECTOR(struct pmu_choice) all; /* at most one for each role and kind of core */
};

/* Whether the kernel agrees to sample this on `cpu`, or with -1 on any. */
typedef bool pmu_trial(const struct perf_event_attr *attr, int cpu);
pmu_trial pmu_event_opens;

void pmu_choose(struct pmu_choices *choices, const struct core_kinds *kinds, pmu_trial *opens);

/* "mispredicted branches". */
const char *pmu_role_name(enum pmu_role role);
