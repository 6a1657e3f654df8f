"""Lab 11's picture: one simulated burst, as the server reads it in steps of three widths."""

from dataclasses import dataclass
from typing import Any

from labkit import plots


@dataclass(frozen=True)
class Reading:
    """The share of json_parse between each two neighbouring edges, which are in minutes."""
    name: str
    edges: list[float]
    shares: list[float]


def as_text(readings: list[Reading]) -> str:
    return "\n".join(f"  {reading.name:<18}{'#' * round(80 * max(reading.shares)):<46}"
                     f"{max(reading.shares):.1%} at most" for reading in readings)


def draw(pyplot: Any, readings: list[Reading]) -> Any:
    figure, axes = pyplot.subplots(figsize=(8, 3), layout="constrained")
    for reading, colour in zip(readings, (plots.BLUE, plots.ORANGE, plots.INK)):
        axes.stairs([100 * share for share in reading.shares], reading.edges, baseline=None,
                    color=colour, linewidth=1.6,
                    label=f"{reading.name}: at most {max(reading.shares):.1%}")
    axes.set(xlim=(0, 60), ylim=(0, 62), xlabel="minutes", ylabel="share of CPU time, %",
             title="json_parse in a simulated fleet")
    axes.legend(loc="upper right")
    return figure
