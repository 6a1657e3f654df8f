"""The picture: work by chains, faults by slice, and the spread of repeated runs."""

from typing import Any

import turns
from counts import Counted
from labkit import plots
from turns import TURNS, Slice

SHADES = " .:-=+*#"


def draw_chains(axes: Any, runs: dict[int, Counted]) -> None:
    rates = [run.steps_per_cpu_second() / 1e9 for run in runs.values()]
    axes.plot([0, max(runs)], [0, rates[0] * max(runs)], ":", color=plots.FAINT_INK,
              label="if all chains overlapped")
    axes.plot(list(runs), rates, "o-", color=plots.BLUE, label="measured")
    axes.set(title="Independent chains overlap, up to a point", xlabel="chains", xticks=list(runs),
             ylabel="billion steps per CPU-second", xlim=(0, max(runs) + 0.5),
             ylim=(0, max(rates) * 1.25))
    axes.legend(loc="lower right")


def draw_slices(axes: Any, pace: str, slices: list[Slice]) -> None:
    """Each slice is as wide as its CPU time, so a bar's area is its count."""
    start_ms = 0.0
    for index, part in enumerate(slices):
        width_ms, seen = part.cpu_ns / 1e6, index % TURNS == 0
        if seen:
            axes.axvspan(start_ms, start_ms + width_ms, color=plots.PALE_BLUE, linewidth=0)
        axes.bar(start_ms, part.faults / width_ms, width_ms, align="edge", zorder=2,
                 color=plots.BLUE if seen else plots.GREY)
        start_ms += width_ms
    axes.set(title=f"{pace.capitalize()}: {turns.full_count(slices):,} faults, estimated as "
             f"{turns.estimate(slices, 0):,.0f}", ylabel="page faults per ms", xlim=(0, start_ms),
             xlabel="ms of CPU time (blue: one counter's simulated turns)")


def draw_repeats(axes: Any, runs: dict[int, Counted]) -> None:
    labels: list[str] = []
    for event, name in (("page-faults", "faults"), ("task-clock", "time")):
        base = runs[min(runs)].spread(event).mean
        for pages, run in runs.items():
            spread, lane = run.spread(event), len(labels)
            axes.plot([100 * (value / base - 1) for value in spread.values],
                      [lane] * len(spread.values), "o", color=plots.BLUE, alpha=0.4, markersize=5)
            axes.plot([100 * (end / base - 1) for end in (spread.low, spread.high)],
                      [lane + 0.22] * 2, "|-", color=plots.ORANGE, linewidth=2)
            labels.append(f"{name}, {pages:,} pages")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(title="Each run, and the mean's 95% interval", ylim=(len(labels) - 0.4, -0.5),
             xlabel="% above the smaller job's mean")


def draw(pyplot: Any, chains: dict[int, Counted], series: dict[str, list[Slice]],
         repeated: dict[int, Counted]) -> Any:
    figure, (top, bottom) = pyplot.subplots(2, 2, figsize=(10.5, 6.4), layout="constrained")
    draw_chains(top[0], chains)
    draw_slices(top[1], "steady", series["steady"])
    draw_slices(bottom[1], "burst", series["burst"])
    draw_repeats(bottom[0], repeated)
    return figure


def as_text(chains: dict[int, Counted], series: dict[str, list[Slice]]) -> str:
    best = max(run.steps_per_cpu_second() for run in chains.values())
    lines = ["Steps per CPU-second, by chains"]
    lines += [f"  {number:>6}  {'#' * round(50 * run.steps_per_cpu_second() / best)}"
              for number, run in chains.items()]
    lines += ["", f"Faults in each slice, from few to many: {SHADES.strip()}"]
    for pace, slices in series.items():
        most = max(part.faults for part in slices)
        lines.append(f"  {pace:>6}  " + "".join(
            SHADES[round(part.faults / most * (len(SHADES) - 1))] for part in slices))
    turn_marks = "^".ljust(TURNS) * (max(map(len, series.values())) // TURNS)
    return "\n".join([*lines, f"  {'turns':>6}  {turn_marks}(simulated)"])
