"""The suspect's share by each way of measuring it, beside the truth."""

from dataclasses import dataclass
from typing import Any

from labkit import margins, plots

COLOURS = {"lie": plots.ORANGE, "mended": plots.BLUE, "count": plots.FAINT_INK}


@dataclass(frozen=True)
class Point:
    label: str
    kind: str
    share: float
    samples: int | None = None  # None for a count


@dataclass(frozen=True)
class Panel:
    title: str
    truth: float
    points: list[Point]


def label_of(point: Point) -> str:
    return f"{point.label} ({point.samples:,} samples)" if point.samples else point.label


def draw_panel(axes: Any, panel: Panel) -> None:
    for row, point in enumerate(panel.points):
        margin = 196 * margins.standard_error(point.share, point.samples) if point.samples else 0
        axes.errorbar(100 * point.share, row, xerr=margin, fmt="o", markersize=8,
                      color=COLOURS[point.kind])
        axes.text(100 * point.share + margin + 2.5, row, f"{point.share:.0%}", va="center",
                  bbox={"color": "white", "pad": 1}, zorder=3)
    axes.axvline(100 * panel.truth, color=plots.INK, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(panel.points)), [label_of(point) for point in panel.points])
    axes.set(title=panel.title, xlim=(-3, 112), ylim=(len(panel.points) - 0.4, -0.6),
             xticks=range(0, 101, 20))


def draw(pyplot: Any, panels: list[Panel]) -> Any:
    figure, column = pyplot.subplots(len(panels), figsize=(7.2, 6), sharex=True,
                                     layout="constrained")
    for axes, panel in zip(column, panels):
        draw_panel(axes, panel)
    column[-1].set_xlabel("the suspect's share, in % (dashes: the truth; whiskers: 95% margin)")
    return figure


def as_text(panels: list[Panel]) -> str:
    lines = []
    for panel in panels:
        lines.append(panel.title)
        for point in [*panel.points, Point("truth", "truth", panel.truth)]:
            bar = "#" * round(40 * point.share)
            lines.append(f"  {label_of(point):32}{point.share:5.0%} {bar}")
    return "\n".join(lines)
