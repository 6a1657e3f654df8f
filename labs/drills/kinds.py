"""What a drill teaches of each kind of fault."""
from dataclasses import dataclass

MODELS = ("count", "sample", "trace")


@dataclass(frozen=True)
class Kind:
    models: tuple[str, ...]  # that can show it; the first is the one that `cst triage` names
    meaning: str
    sign: str  # what a measurement shows when this is the fault
    why: str  # why that model, and not the others
    look: tuple[str, ...]  # arguments of cst that give the evidence
    measure: str  # what a fix must bring down: a key of handin.MEASURES


_SAMPLE = "sample -o cpu.folded"
_COUNT = "count -o counts.json"

KINDS = {
    "hot-code": Kind(
        ("sample",), "every request computes too much",
        "one function has most of the samples, all the time, in user mode",
        "Sampling shows where CPU time goes. A count gives the total but no place, and a trace "
        "has no event to record.", (_SAMPLE,), "cpu_us"),
    "stall": Kind(
        ("trace",), "now and then a request sleeps on a lock, a pool or a timer",
        "a worker is blocked for 100 ms or more, in the middle of a request",
        "Tracing records each wait with its length and stack. A sleeping thread gives no "
        "samples, and a count sees just a few more context switches.",
        ("trace --stalls 50ms -o stalls.jsonl",), "longest_us"),
    "spin": Kind(
        ("sample",), "now and then a request burns CPU for a long time",
        "a few requests are very slow, yet no worker sleeps in them, and one function stands out "
        "in the samples",
        "The thread keeps its CPU, so sampling sees it and a trace of waits does not. In a count "
        "the bursts vanish into the total.", (_SAMPLE,), "longest_us"),
    "syscalls": Kind(
        ("count", "sample"), "every request makes thousands of brief system calls",
        "system time is high, with too few page faults to explain it",
        "A count shows the kernel's share of the time and rules out page faults; samples then "
        "give the place. No single call is long enough for a trace of waits.",
        (_COUNT, _SAMPLE), "cpu_us"),
    "page-faults": Kind(
        ("count", "sample"), "every request touches memory that the kernel must map afresh",
        "there are tens of thousands of page faults a second",
        "A count shows the faults at once; samples then give the place. The thread keeps its CPU, "
        "so a trace of waits sees nothing.", (_COUNT, _SAMPLE), "cpu_us"),
    "cpu-starved": Kind(
        ("trace",), "workers are ready to run, but wait for a CPU",
        "workers spend long spells runnable, neither running nor asleep",
        "Tracing shows the waits for a CPU. Counts and samples show the CPU time that a thread "
        "got, and not what it wanted.",
        ("trace --stalls 5ms -o stalls.jsonl", _SAMPLE), "mean_us"),
    "io": Kind(
        ("trace",), "every request waits for a disk or a full pipe",
        "workers sleep again and again in read, write or fsync",
        "The time is spent asleep, where CPU samples cannot see it. It takes the record of "
        "context switches, which `cst sample --off-cpu` adds up when the waits are short.",
        ("sample --off-cpu -o waits.folded",), "mean_us"),
}
