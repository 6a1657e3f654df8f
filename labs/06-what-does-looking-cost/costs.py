"""From the paired rounds of bin/lab-twins to a cost, with its standard error."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

TRIMMED = 0.1  # of the rounds, at each end
# Two processes differ a little in every round, for example in where their pages lie. More rounds
# do not average that away, so each overhead is given this much further error.
TWINS_DIFFER = 0.003


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # one standard error

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    def percent(self) -> str:
        return f"{self.value:+.1%} +- {2 * self.error:.1%}"

    def microseconds(self) -> str:
        return f"{self.value / 1000:.2f} +- {2 * self.error / 1000:.2f} us"


def trimmed_mean(values: Sequence[float]) -> Estimate:
    """Leaves out the extremes, such as a round in which a hypervisor took the CPU away.

    The error is Tukey and McLaughlin's: from the spread with the extremes pulled in, not dropped.
    """
    count, cut = len(values), int(TRIMMED * len(values))
    kept = sorted(values)[cut:count - cut]
    spread = statistics.stdev([kept[0]] * cut + kept + [kept[-1]] * cut)
    return Estimate(statistics.fmean(kept), spread * math.sqrt(count) / len(kept))


def overhead(rounds: Sequence[dict[str, Any]], clock: str = "cpu_ns") -> Estimate:
    """The watched copy's extra time, as a share of the time that the work takes alone."""
    extra = trimmed_mean([turn["watched"][clock] - turn["alone"][clock] for turn in rounds])
    share = extra * (1 / trimmed_mean([turn["alone"][clock] for turn in rounds]).value)
    return Estimate(share.value, math.hypot(share.error, TWINS_DIFFER))


@dataclass(frozen=True)
class Run:
    """One setting. Rates and shares are relative to the CPU time that the work takes alone."""
    label: str
    program: Estimate  # the overhead in the watched program
    rate_hz: float  # of samples or events
    records: int  # in the whole run, with the lost ones
    lost: int
    tool_cpu_ns: int
    work_ns: float  # of the whole run, with its warm-up
    alone_ns: int  # the plain totals of the timed rounds
    watched_ns: int

    @property
    def each_ns(self) -> Estimate:
        """What one record cost the program. Without a record, that is not known."""
        return self.program * (1e9 / self.rate_hz) if self.rate_hz else Estimate(0, math.inf)

    @property
    def lost_share(self) -> float:
        return self.lost / self.records if self.records else 0


def read_run(label: str, truth: dict[str, Any], summary: dict[str, Any]) -> Run:
    """`summary` is that of cst sample or cst trace, and is empty for other runs."""
    rounds, lost = truth["rounds"], summary.get("lost") or 0
    piece_ns = trimmed_mean([turn["alone"]["cpu_ns"] for turn in rounds]).value
    records = summary.get("samples", summary.get("events", 0)) + lost
    program = overhead(rounds)
    if "samples" in summary:
        # The sampler's clock runs on during its own interrupts, which stretch the work.
        rate_hz = records * 1e9 / truth["watched_cpu_ns"] * (1 + program.value)
    else:
        rate_hz = truth["events_per_round"] * 1e9 / piece_ns
    return Run(label, program, rate_hz, records, lost, truth["tool_cpu_ns"],
               piece_ns * (len(rounds) + truth["warm_up_rounds"]),
               sum(turn["alone"]["cpu_ns"] for turn in rounds),
               sum(turn["watched"]["cpu_ns"] for turn in rounds))


def cost_of_one_ns(runs: Sequence[Run]) -> Estimate:
    """Fits overhead = rate x cost by weighted least squares.

    Where the points lie further from the line than their errors allow, the error grows to match.
    """
    weight = sum((run.rate_hz / run.program.error) ** 2 for run in runs)
    if not weight:
        return Estimate(0, math.inf)
    slope = sum(run.rate_hz * run.program.value / run.program.error ** 2 for run in runs) / weight
    misfit = sum(((run.program.value - slope * run.rate_hz) / run.program.error) ** 2
                 for run in runs) / max(len(runs) - 1, 1)
    return Estimate(slope, math.sqrt(max(misfit, 1) / weight)) * 1e9


def tool_cost_of_one_ns(runs: Sequence[Run]) -> Estimate:
    """The slope of the tool's CPU time against the records that it read, in three runs or more.

    The line need not pass through zero, since a tool also pays to start.
    """
    read, used = [run.records - run.lost for run in runs], [run.tool_cpu_ns for run in runs]
    if len(set(read)) < 2:
        return Estimate(0, math.inf)
    slope, start = statistics.linear_regression(read, used)
    misfit = sum((y - start - slope * x) ** 2 for x, y in zip(read, used)) / (len(runs) - 2)
    return Estimate(slope, math.sqrt(misfit / (len(runs) * statistics.pvariance(read))))
