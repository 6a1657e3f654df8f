#include "doctor/checks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct check {
    const char *name, *title;
    trial *attempt;
    cause_finder *find_cause;
    enum check_id needs; /* an earlier one */
} checks[CHECK_COUNT] = {
    /* clang-format off */
    [CHECK_PERF_EVENT] =
        {"perf_event", "perf_event", try_perf_event, cause_of_perf_event, CHECK_NONE},
    [CHECK_KERNEL_MODE] =
        {"kernel_mode", "kernel mode", try_kernel_mode, cause_of_kernel_mode, CHECK_PERF_EVENT},
    [CHECK_HARDWARE_COUNTERS] =
        {"hardware_counters", "hardware counters", try_hardware_counters, cause_of_hardware,
         CHECK_PERF_EVENT},
    [CHECK_HARDWARE_SAMPLING] =
        {"hardware_sampling", "sampling on cycles", try_hardware_sampling, NULL,
         CHECK_HARDWARE_COUNTERS},
    [CHECK_RING_MEMORY] =
        {"ring_memory", "memory for rings", try_ring_memory, cause_of_ring_memory,
         CHECK_PERF_EVENT},
    [CHECK_SWITCH_RECORDS] =
        {"switch_records", "switch records", try_switch_records, NULL, CHECK_RING_MEMORY},
    [CHECK_TRACEPOINTS] =
        {"tracepoints", "tracepoints", try_tracepoints, cause_of_tracing, CHECK_PERF_EVENT},
    [CHECK_UPROBES] = {"uprobes", "uprobes and USDT", try_uprobes, cause_of_tracing,
         CHECK_PERF_EVENT},
    [CHECK_WHOLE_MACHINE] =
        {"whole_machine", "whole machine (-a)", try_whole_machine, cause_of_kernel_mode,
         CHECK_PERF_EVENT},
    [CHECK_CGROUPS] =
        {"cgroups", "cgroups (--cgroup)", try_cgroups, cause_of_kernel_mode, CHECK_WHOLE_MACHINE},
    [CHECK_KERNEL_SYMBOLS] =
        {"kernel_symbols", "kernel symbols", try_kernel_symbols, cause_of_kernel_symbols,
         CHECK_NONE},
    [CHECK_PTRACE_CHILD] =
        {"ptrace_child", "ptrace of a command", try_ptrace_child, cause_of_ptrace_child,
         CHECK_NONE},
    [CHECK_PTRACE_ATTACH] =
        {"ptrace_attach", "ptrace with -p", try_ptrace_attach, cause_of_ptrace_attach,
         CHECK_PTRACE_CHILD},
    [CHECK_SLEEPER_STACK] =
        {"sleeper_stack", "a sleeper's stack", try_sleeper_stack, cause_of_ptrace_child,
         CHECK_NONE},
    [CHECK_SCHEDSTAT] = {"schedstat", "polling /proc", try_schedstat, NULL, CHECK_NONE},
    [CHECK_MARKS] = {"marks", "marks", try_marks, NULL, CHECK_NONE},
    [CHECK_DESCRIPTORS] =
        {"descriptors", "file descriptors", try_descriptors, cause_of_descriptors, CHECK_NONE},
    /* clang-format on */
};

static void run_check(const struct check *check, const struct host *host, struct verdict *verdict)
{
    struct outcome outcome = trial_run(check->attempt);
    verdict->works = outcome.works;
    snprintf(verdict->detail, sizeof verdict->detail, "%s", outcome.detail);
    if (outcome.works)
        return;
    if (outcome.signal == SIGSYS) /* how seccomp kills */
        outcome.code = EPERM;
    if (outcome.signal && outcome.signal != SIGSYS)
        snprintf(verdict->detail, sizeof verdict->detail, "the trial was ended: %s",
                 strsignal(outcome.signal));
    else if (check->find_cause)
        check->find_cause(host, outcome.code, verdict);
    if (!verdict->detail[0])
        snprintf(verdict->detail, sizeof verdict->detail, "the kernel answered: %s",
                 strerror(outcome.code));
}

void checks_run(const struct host *host, struct verdict verdicts[CHECK_COUNT])
{
    verdicts[CHECK_NONE] = (struct verdict){.works = true};
    for (int id = CHECK_NONE + 1; id < CHECK_COUNT; id++) {
        const struct check *check = &checks[id];
        struct verdict *verdict = &verdicts[id];
        *verdict = (struct verdict){.name = check->name, .title = check->title};
        enum check_id lacking = check->needs;
        while (!verdicts[checks[lacking].needs].works)
            lacking = checks[lacking].needs;
        if (verdicts[lacking].works)
            run_check(check, host, verdict);
        else
            snprintf(verdict->detail, sizeof verdict->detail, "needs %s", checks[lacking].title);
    }
}
