"""Lab 10's picture: each metric by label, as cst attributed it and as the workload recorded it."""

from typing import Any

from labkit import plots

# For each title, the measured and the true amount of each label.
Panels = dict[str, dict[str, tuple[float, float]]]


def as_text(panels: Panels) -> str:
    lines = []
    for title, bars in panels.items():
        longest = max(max(pair) for pair in bars.values())
        lines.append(f"  {title}")
        lines += [f"    {label:<8}{'#' * round(40 * measured / longest):<41}{measured:,.1f} "
                  f"(truth {true:,.1f})" for label, (measured, true) in bars.items()]
    return "\n".join(lines)


def draw(pyplot: Any, panels: Panels) -> Any:
    figure, grid = pyplot.subplots(1, len(panels), figsize=(8, 2.8), layout="constrained",
                                   squeeze=False)
    for axes, (title, bars) in zip(grid[0], panels.items()):
        for side, (name, colour) in enumerate((("by cst", plots.BLUE), ("truth", plots.GREY))):
            axes.bar([place + 0.4 * side - 0.2 for place in range(len(bars))],
                     [pair[side] for pair in bars.values()], 0.38, color=colour, label=name)
        axes.set_xticks(range(len(bars)), list(bars))
        axes.set_title(title)
    grid[0][-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
