"""Runs cst trace on this lab's programs, and reads the trace as steps and gaps.

Tracepoints and marks differ only in a Source. All that follows is the same for both.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from labkit import CST, files, program
from labkit.commands import Command
from labkit.lab import Lab

STEPS = ("write", "sync", "ack")
WRITE = "syscalls:sys_enter_pwritev"
TRACEPOINTS = dict(zip((WRITE, "syscalls:sys_exit_fdatasync", "syscalls:sys_enter_sendto"), STEPS))
DEBUG_FD = 21


@dataclass(frozen=True)
class Source:
    name: str
    writes: Command  # the options that select writes,
    no_debug: Command  # that then leave out the debug lines,
    others: Command  # and that add syncs and acknowledgements
    flood: Command  # lab-flood's arguments for a burst that overflows the ring


KERNEL = Source("tracepoints", ["-e", "sys_enter_pwritev"], ["--filter", "fd == 20"],
                ["-e", "sys_exit_fdatasync,sys_enter_sendto"], ["writes", 250_000])
MARKS = Source("marks", ["-e", "cst:mark"], ["--filter", '!(name ~ "debug*")'], [],
               ["marks", 2_000])


@dataclass(frozen=True)
class Gap:
    """A line of the event `lost`."""
    place: int  # how many events came before it
    count: int


@dataclass
class Trace:
    truth: dict[str, Any]  # the program's own record
    size_bytes: int = 0
    steps: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of those events that carry one
    gaps: list[Gap] = field(default_factory=list)

    @property
    def lost(self) -> int:
        return sum(gap.count for gap in self.gaps)

    def add(self, event: str, fields: dict[str, Any]) -> None:
        if event == "lost":
            self.gaps.append(Gap(len(self.steps), fields["count"]))
        elif event == "cst:mark":
            step, _, number = fields["name"].partition(" ")
            self.steps.append(step)
            if number:
                self.numbers.append(int(number))
        elif event == WRITE:
            self.steps.append("debug" if fields["fd"] == DEBUG_FD else "write")
            self.numbers.append(fields["pos_l"])
        else:
            self.steps.append(TRACEPOINTS[event])

    def commits(self) -> list[list[str]]:
        """The steps of each commit. A write begins one."""
        commits: list[list[str]] = []
        for step in self.steps:
            if step == "write":
                commits.append([])
            if commits and step != "debug":
                commits[-1].append(step)
        return commits

    def early(self) -> list[int]:
        """The commits that were acknowledged before their sync."""
        return [number for number, steps in enumerate(self.commits()) if steps[1:2] == ["ack"]]

    def holes(self) -> list[Gap]:
        """Where a flood's numbers jump, and by how much. This ignores what cst says of losses."""
        edges = [-1, *self.numbers, self.truth["sent"]]
        return [Gap(place, after - before - 1)
                for place, (before, after) in enumerate(zip(edges, edges[1:]))
                if after != before + 1]


def record(lab: Lab, name: str, options: Command, command: Command, freeze: bool = False) -> Trace:
    path = lab.directory / f"{name}.jsonl"
    output = lab.run(*([program("freeze")] if freeze else []), CST, "trace", *options,
                     "-o", path, "--", *command)
    trace = Trace(json.loads(output.stdout), path.stat().st_size)
    with path.open(encoding="utf-8") as lines:
        for line in map(json.loads, lines):
            trace.add(line["event"], line["fields"])
    return trace


def count(lab: Lab, name: str, command: Command) -> Counter[str]:
    """How often each step occurred, by the kernel's counters."""
    path = lab.directory / f"{name}-counts.json"
    lab.run(CST, "count", "-e", ",".join(event.partition(":")[2] for event in TRACEPOINTS),
            "-o", path, "--", *command)
    return Counter(dict(zip(STEPS, files.read_counts(path).values())))
