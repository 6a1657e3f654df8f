"""The picture: error by sample count, intervals that hit and miss, and identical runs."""

from typing import Any

import chance
import claims
from claims import INTERVAL_SIZE, SIZES, WATCHED
from labkit import plots
from labkit.margins import standard_error
from runs import Run

SHOWN_INTERVALS = 100


def draw_errors(axes: Any, run: Run) -> None:
    truth = run.true_share(WATCHED)
    axes.loglog(SIZES, [100 * standard_error(truth, size) for size in SIZES],
                color=plots.GREY, label="√(p(1 − p)/n)")
    axes.loglog(SIZES, [100 * error for error in claims.typical_errors(run).values()], "o",
                color=plots.BLUE, label="measured")
    axes.minorticks_off()
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.set_yticks([3, 6, 12, 24], ["3", "6", "12", "24"])
    axes.set(title="Four times the samples, half the error", xlabel="samples, n",
             ylabel="typical error, in points")
    axes.legend()


def draw_interval(axes: Any, place: int, hits: int, size: int, truth: float) -> None:
    colour = plots.BLUE if chance.covers(hits, size, truth) else plots.ORANGE
    axes.plot([place] * 2, [100 * end for end in chance.interval(hits, size)], color=colour)
    axes.plot(place, 100 * hits / size, ".", color=colour)


def draw_blocks(axes: Any, run: Run) -> None:
    truth = run.true_share(WATCHED)
    for place, block in enumerate(chance.blocks(run.samples, INTERVAL_SIZE)[:SHOWN_INTERVALS]):
        draw_interval(axes, place + 1, block[WATCHED], INTERVAL_SIZE, truth)
    axes.axhline(100 * truth, color=plots.INK, linewidth=1)
    axes.set(title="95% intervals from one run; the orange miss the truth",
             xlabel=f"block of {INTERVAL_SIZE} samples", ylabel=f"{WATCHED}, %")


def draw_runs(axes: Any, runs: list[Run]) -> None:
    mean = claims.mean_share(runs, WATCHED)
    for place, run in enumerate(runs):
        draw_interval(axes, place + 1, run.samples.count(WATCHED), len(run.samples), mean)
    axes.axhline(100 * mean, color=plots.INK, linewidth=1)
    axes.locator_params(axis="x", integer=True)
    axes.set(title="Identical runs (--luck), and their mean", xlabel="run",
             ylabel=f"{WATCHED}, %")


def draw(pyplot: Any, long: Run, lucky: list[Run]) -> Any:
    figure, axes = pyplot.subplot_mosaic("er;bb", figsize=(10, 6), layout="constrained")
    draw_errors(axes["e"], long)
    draw_runs(axes["r"], lucky)
    draw_blocks(axes["b"], long)
    return figure


def as_text(long: Run, lucky: list[Run]) -> str:
    lines = ["Typical error, by samples"]
    lines += [f"  {size:>4}  {'#' * round(200 * error)}"
              for size, error in claims.typical_errors(long).items()]
    lines += ["", "Intervals that hold the truth (.) and miss it (x)",
              "  " + "".join("x."[held] for held in claims.covered(long)[:96]),
              "", f"The share of {WATCHED} in identical runs"]
    lines += [f"  {run.share(WATCHED):>4.0%}  {'#' * round(100 * run.share(WATCHED))}"
              for run in lucky]
    return "\n".join(lines)
