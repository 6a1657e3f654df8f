/* What the doctor checks, and what it concludes of each check. */
#pragma once

#include "doctor/host.h"
#include "doctor/trials.h"

enum check_id {
    CHECK_NONE,
    CHECK_PERF_EVENT,
    CHECK_KERNEL_MODE,
    CHECK_HARDWARE_COUNTERS,
    CHECK_HARDWARE_SAMPLING,
    CHECK_RING_MEMORY,
    CHECK_SWITCH_RECORDS,
    CHECK_TRACEPOINTS,
    CHECK_UPROBES,
    CHECK_WHOLE_MACHINE,
    CHECK_CGROUPS,
    CHECK_KERNEL_SYMBOLS,
    CHECK_PTRACE_CHILD,
    CHECK_PTRACE_ATTACH,
    CHECK_SLEEPER_STACK,
    CHECK_SCHEDSTAT,
    CHECK_MARKS,
    CHECK_DESCRIPTORS,
    CHECK_COUNT
};

struct remedy {
    const char *action, *risk;
};

struct verdict {
    const char *name, *title; /* for JSON, and for people */
    bool works;
    char detail[320];            /* what was measured, or why it does not work */
    const struct remedy *remedy; /* or NULL */
};

/* Runs every trial. Entry CHECK_NONE works, and has no name. */
void checks_run(const struct host *host, struct verdict verdicts[CHECK_COUNT]);

/* Fill in why a trial failed, and the smallest fix, where the host's settings tell. */
typedef void cause_finder(const struct host *host, int code, struct verdict *verdict);
cause_finder cause_of_perf_event, cause_of_kernel_mode, cause_of_hardware, cause_of_ring_memory,
    cause_of_tracing, cause_of_kernel_symbols, cause_of_ptrace_child, cause_of_ptrace_attach,
    cause_of_descriptors;
