"""The ways in which lab 7 gets a profile to lie, and the flags that mend each."""

from dataclasses import dataclass

from labkit.machine import Machine


@dataclass(frozen=True)
class Scene:
    name: str  # lab-mirage's first argument
    title: str
    story: str
    suspect: str
    lying: str  # the flags of `cst sample`
    mended: str
    remedy: str
    warning: str  # a pattern for the note with which cst gives the lie away
    event: str = "task-clock"  # what to count as a cross-check
    needs_perf_event: bool = True  # to lie


def scenes_for(machine: Machine) -> list[Scene]:
    return [
        Scene("faults", "Lockstep",
              "Each round takes ten page faults, and the profiler samples every tenth.",
              "copy_body", "-e page-faults -c 10", "-e page-faults -c 7",
              "A period that shares no factor with the round", "Exact period", "page-faults"),
        Scene("frameless", "A missing frame",
              "save_upload spends its time in checksum, which keeps no frame pointer.",
              "save_upload", "-e cpu-clock --call-graph fp", "-e cpu-clock --call-graph dwarf",
              "Unwinding by the program's tables", "Not seen: the callers"),
        Scene("deep", "A truncated stack",
              "load_config calls a parser that goes 16 KiB deep. Each sample copies 8 KiB.",
              "load_config", "-e cpu-clock --call-graph dwarf --stack-size 8192",
              "-e cpu-clock --call-graph dwarf --stack-size 32768",
              "A larger copy", "Truncated: .* reaching past", needs_perf_event=False),
        Scene("kernel", "Hidden kernel time",
              "make_token asks the kernel for random bytes, and only user mode is sampled.",
              "make_token", "-e cpu-clock:u",
              "-e cpu-clock" if machine.kernel_mode else "--source fallback",
              "Sampling the kernel too" if machine.kernel_mode
              else "Sampling with ptrace, which gives a system call's time to its caller,",
              "Not seen: the kernel"),
    ]
