"""Runs cyclelab's kernels under cst annotate and cst count, and reads what they wrote."""

import json
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from labkit import CST, CYCLELAB, LabError, commands, files
from labkit.commands import Word
from labkit.lab import Lab

ROUNDS = 3


@dataclass(frozen=True)
class Kernel:
    name: str
    step: str
    kind: str  # of its cause, in the words of cst annotate
    steps: int
    fix: str


KERNELS = (
    Kernel("chase", "follows a pointer", "dcache-miss", 1_500_000, "an array for the list"),
    Kernel("branch", "adds a byte if it is odd", "branch-miss", 15_000_000, "a mask for the if"),
    Kernel("divide", "divides by 7", "busy-unit", 45_000_000, "multiply by the reciprocal"),
    Kernel("chain", "multiplies and adds", "dependency", 75_000_000, "eight chains for one"),
)


@dataclass(frozen=True)
class Loop:
    """The hottest loop of an annotated kernel, and the line that the kernel says is at fault."""
    instructions: list[dict[str, Any]]
    reason: dict[str, Any] | None  # the likeliest
    guilty_line: int

    @property
    def samples(self) -> int:
        return sum(each["samples"] for each in self.instructions)

    def share(self, instruction: dict[str, Any]) -> float:
        return int(instruction["samples"]) / max(self.samples, 1)

    def is_blamed(self, instruction: dict[str, Any]) -> bool:
        return bool(self.reason and self.reason["culprit"] == instruction["address"])


@dataclass(frozen=True)
class Cost:
    cpu_ns: float  # of the whole process, by cst count
    step_ns: float  # of the loop alone, by its own clock
    checksum: str


def text_of(instruction: dict[str, Any]) -> str:
    return " ".join(instruction["text"].partition("<")[0].split())


def hottest_loop(annotation: dict[str, Any], guilty_line: int) -> Loop:
    function = annotation["functions"][0]
    if not function["loops"]:
        raise LabError(f"cst annotate found no loop in {function['name']}")
    samples = [loop["samples"] for loop in function["loops"]]
    hottest = samples.index(max(samples))
    reasons = [reason for verdict in function["verdicts"] or [] if verdict["loop"] == hottest
               for reason in verdict["reasons"]]
    return Loop([each for each in annotation["instructions"] if each["loop"] == hottest],
                reasons[0] if reasons else None, guilty_line)


def workload(lab: Lab, kernel: Kernel) -> list[Word]:
    # The fallback samples at a quarter of the rate, and needs the whole run.
    steps = kernel.steps // 3 if lab.quick and lab.machine.perf_event else kernel.steps
    return [CYCLELAB, "kernel", f"--name={kernel.name}", f"--steps={steps}", "--quiet"]


def annotate(lab: Lab, kernel: Kernel, why: bool) -> Loop:
    """Without `why` it asks for a timer's samples, which skid on every machine."""
    stem = lab.directory / (f"why-{kernel.name}" if why else kernel.name)
    result = stem.with_suffix(".json")
    output = lab.run(CST, "annotate", *(["--why", "--simulate"] if why else []),
                     f"kernel_{kernel.name}", "-o", stem.with_suffix(".txt"), "-o", result, "--",
                     *workload(lab, kernel))
    return hottest_loop(files.read_json(result), json.loads(output.stdout)["cause"]["line"])


def count(lab: Lab, kernel: Kernel, fixed: bool, shown: bool) -> Cost:
    counts = lab.directory / f"count-{kernel.name}{'-fixed' if fixed else ''}.json"
    command: list[Word] = [CST, "count", "-e", "task-clock", "-o", counts, "--",
                           *workload(lab, kernel), *(["--fixed"] if fixed else [])]
    truth = json.loads(lab.run(*command).stdout if shown else commands.run(command))
    return Cost(files.read_counts(counts)["task-clock"], truth["cpu_per_step_ns"],
                truth["checksum"])


def before_and_after(lab: Lab, kernel: Kernel) -> tuple[Cost, Cost]:
    """The fastest of a few runs, taken in turns: a neighbour on the same core only adds time."""
    rounds = [[count(lab, kernel, fixed, shown=turn == 0) for fixed in (False, True)]
              for turn in range(ROUNDS)]
    before, after = (min(side, key=attrgetter("cpu_ns")) for side in zip(*rounds))
    return before, after
