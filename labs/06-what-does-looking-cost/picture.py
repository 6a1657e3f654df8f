"""Overhead by rate, depth and payload. Error bars are two standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from costs import Run, cost_of_one_ns
from labkit.plots import BLUE, FAINT_INK, GREY, ORANGE, PURPLE


@dataclass
class Sweeps:
    """What could not be measured here stays empty."""
    rates: list[Run] = field(default_factory=list)
    depths: dict[int, Run] = field(default_factory=dict)
    marks: list[Run] = field(default_factory=list)
    faults: dict[str, list[Run]] = field(default_factory=dict)  # by payload

    def runs(self) -> list[Run]:
        return [*self.rates, *self.depths.values(), *self.marks,
                *(run for runs in self.faults.values() for run in runs)]


def against_rate(axes: Any, runs: Sequence[Run], label: str, colour: str, marker: str) -> None:
    each, most = cost_of_one_ns(runs), max(run.rate_hz for run in runs)
    axes.errorbar([run.rate_hz / 1000 for run in runs], [100 * run.program.value for run in runs],
                  [200 * run.program.error for run in runs], fmt=marker, color=colour, capsize=3,
                  markersize=4, label=f"{label}: {each.value / 1000:.2f} µs each")
    axes.plot([0, most / 1000], [0, 100 * most * each.value / 1e9], color=colour, linewidth=1)
    axes.set_ylabel("program's extra CPU time, %")
    axes.legend(loc="upper left")


def against_depth(axes: Any, depths: dict[int, Run]) -> None:
    costs = [run.each_ns * 1e-3 for run in depths.values()]
    axes.errorbar(list(depths), [cost.value for cost in costs], [2 * cost.error for cost in costs],
                  fmt="o-", color=BLUE, capsize=3, markersize=4, linewidth=1)
    axes.set_ylabel("cost of one sample, µs")


def draw(pyplot: Any, sweeps: Sweeps) -> Any:
    figure, panels = pyplot.subplots(2, 2, figsize=(8.5, 6.2), layout="constrained")
    rate, depth, marks, faults = panels.flat
    rate.set(title="Sampling, by rate", xlabel="thousand samples a second")
    depth.set(title="Sampling, by stack depth", xlabel="frames of 512 bytes")
    marks.set(title="Tracing, by event rate", xlabel="thousand marks a second")
    faults.set(title="Tracing, by payload", xlabel="thousand page faults a second")
    against_rate(rate, sweeps.rates, "samples", BLUE, "o")
    against_rate(marks, sweeps.marks, "marks", ORANGE, "o")
    if sweeps.depths:
        against_depth(depth, sweeps.depths)
    for (payload, runs), colour, marker in zip(sweeps.faults.items(), (ORANGE, PURPLE), "os"):
        against_rate(faults, runs, payload, colour, marker)
    for axes in panels.flat:
        if axes.has_data():
            axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
            axes.set_ylim(top=1.2 * axes.get_ylim()[1])  # room for the legend
        else:
            axes.set(xticks=[], yticks=[], xlabel="")
            axes.text(0.5, 0.5, "not measured: needs perf_event", ha="center", color=FAINT_INK)
    figure.supxlabel("Bars are two standard errors. Each panel has its own scale.", fontsize=9,
                     color=FAINT_INK)
    return figure


def draw_text(sweeps: Sweeps) -> str:
    runs = sweeps.runs()
    width, most = max(len(run.label) for run in runs), max(run.program.value for run in runs)
    return "\n".join(f"{run.label:{width}} {run.program.percent():>17} "
                     f"{'#' * round(40 * run.program.value / max(most, 0.01))}" for run in runs)
