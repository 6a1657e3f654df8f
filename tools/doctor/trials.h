/* Trials: each uses one capability for real, on processes of its own, and changes nothing.
 *
 * A trial runs in a child that ends with it. So it need not close or free anything, and a sandbox
 * that kills for a forbidden call kills only that child.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct outcome {
    bool works;
    int code;         /* the errno of a failure, or 0 */
    int signal;       /* that killed the trial, or 0 */
    char detail[256]; /* what was measured; after a failure, its cause if the trial knows it */
};

/* Returns whether it works. If not, errno is the kernel's answer. */
typedef bool trial(struct outcome *outcome);

struct outcome trial_run(trial *attempt);
/* Sets the detail, and returns `works`. */
PRINTF_LIKE(3) bool trial_say(struct outcome *outcome, bool works, const char *format, ...);

trial try_perf_event, try_kernel_mode, try_hardware_counters, try_hardware_sampling,
    try_switch_records, try_ring_memory, try_tracepoints, try_uprobes, try_whole_machine,
    try_cgroups;
trial try_kernel_symbols, try_ptrace_child, try_ptrace_attach, try_sleeper_stack, try_schedstat,
    try_marks, try_descriptors;
