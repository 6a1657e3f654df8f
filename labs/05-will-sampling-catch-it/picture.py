"""The picture: each formula as a line, and what was measured as points with 95% intervals."""

from collections.abc import Callable
from typing import Any

from brief import BriefRun, mean_ns
from labkit import plots
from odds import Point, chance_all_missed, chance_of_hit, chance_of_overlap
from rare import RareRun

TEXT_COLUMNS = 50


def draw_formula(axes: Any, formula: Callable[[Any], float], settings: list[float],
                 label: str) -> None:
    axes.plot(settings, [100 * formula(setting) for setting in settings], color=plots.GREY,
              linewidth=2, label=label)


def draw_points(axes: Any, points: list[Point], unit: float, colour: str, marker: str,
                label: str) -> None:
    arms = [[100 * abs(point.interval()[side] - point.share) for point in points]
            for side in (0, 1)]
    axes.errorbar([point.setting / unit for point in points],
                  [100 * point.share for point in points], arms, fmt=marker, color=colour,
                  capsize=2, markersize=5, label=label, clip_on=False, zorder=3)


def draw_hits(axes: Any, run: BriefRun) -> None:
    draw_formula(axes, lambda ms: chance_of_hit(ms * 1e6, run.period_ns),
                 [0.07 * 1.05 ** step for step in range(107)], "duration/period")
    draw_points(axes, run.hits("spin"), 1e6, plots.ORANGE, "o", "spins")
    draw_points(axes, run.hits("sleep"), 1e6, plots.BLUE, "s", "sleeps")
    axes.set(xscale="log", title="One event is hit",
             xlabel=f"its length in ms (period {run.period_ns / 1e6:.2f} ms)")
    axes.set_xticks([0.1, 0.3, 1, 3, 10], ["0.1", "0.3", "1", "3", "10"])
    axes.legend(loc="center right")


def draw_misses(axes: Any, run: BriefRun) -> None:
    points, length_ns = run.all_missed(), mean_ns(run.shortest_spins())
    draw_formula(axes, lambda k: chance_all_missed(length_ns, run.period_ns, k),
                 list(range(int(points[-1].setting) + 2)), "$(1 - $duration/period$)^k$")
    draw_points(axes, points, 1, plots.ORANGE, "o", "groups of k spins")
    axes.set(title="All k are missed", xlabel=f"k, for spins of {length_ns / 1e6:.1f} ms")
    axes.legend(loc="upper right")


def draw_overlaps(axes: Any, run: RareRun) -> None:
    points = run.overlaps()
    draw_formula(axes, lambda ms: chance_of_overlap(ms * 1e6, run.stall_ns, run.interval_ns),
                 [0, 1.1 * points[-1].setting], "(profile + stall)/interval")
    draw_points(axes, points, 1, plots.PURPLE, "o", "real profiles")
    axes.set(title="A profile meets a stall",
             xlabel=f"its length in ms (a stall every {run.interval_ns / 1e6:.0f} ms)")
    axes.legend(loc="upper left")


def draw(pyplot: Any, brief: BriefRun, rare: RareRun) -> Any:
    figure, panels = pyplot.subplots(1, 3, sharey=True, figsize=(10.5, 3.7), layout="constrained")
    draw_hits(panels[0], brief)
    draw_misses(panels[1], brief)
    draw_overlaps(panels[2], rare)
    panels[0].set(ylim=(-3, 103), ylabel="% of tries, with a 95% interval")
    return figure


def text_row(label: str, point: Point) -> str:
    cells = list(("#" * round(point.share * TEXT_COLUMNS)).ljust(TEXT_COLUMNS + 1))
    cells[round(point.chance * TEXT_COLUMNS)] = "|"
    return f"  {label:>14}  {''.join(cells)} {point.share:4.0%}"


def as_text(brief: BriefRun, rare: RareRun) -> str:
    return "\n".join([
        "# measured    | formula", "One event is hit",
        *(text_row(f"{kind} {point.setting / 1e6:g} ms", point)
          for kind in ("spin", "sleep") for point in brief.hits(kind)),
        "All k are missed",
        *(text_row(f"k = {point.setting:g}", point) for point in brief.all_missed()),
        "A profile meets a stall",
        *(text_row(f"{point.setting:g} ms", point) for point in rare.overlaps())])
