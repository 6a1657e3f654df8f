"""The picture: each loop's samples by instruction, and the instruction that --why blames."""

from typing import Any

from labkit import plots
from loops import Loop, text_of


def title(name: str, loop: Loop) -> str:
    reason = f"{loop.reason['kind']} ({loop.reason['source']})" if loop.reason else "unexplained"
    return f"{name}: {reason}"


def draw_loop(axes: Any, name: str, loop: Loop, rows: int) -> None:
    places = range(len(loop.instructions))
    bars = axes.barh(places, [100 * loop.share(each) for each in loop.instructions],
                     color=plots.BLUE)
    axes.bar_label(bars, fmt="%.0f%%", padding=3, color=plots.FAINT_INK)
    axes.set_yticks(places, [text_of(each) for each in loop.instructions], family="monospace",
                    parse_math=False)
    for place, label in enumerate(axes.get_yticklabels()):
        if loop.is_blamed(loop.instructions[place]):
            label.set(color=plots.INK, weight="bold")
            axes.axhspan(place - 0.5, place + 0.5, color=plots.ORANGE, alpha=0.3, zorder=0,
                         linewidth=0)
    axes.set(title=title(name, loop), xlim=(0, 120), ylim=(rows - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)


def draw(pyplot: Any, loops: dict[str, Loop]) -> Any:
    lengths = [len(loop.instructions) for loop in loops.values()]
    rows = [max(lengths[:2]), max(lengths[2:])]
    figure, grid = pyplot.subplots(2, 2, figsize=(10, 4.6), layout="constrained",
                                   gridspec_kw={"height_ratios": rows, "hspace": 0.08})
    for place, (name, loop) in enumerate(loops.items()):
        draw_loop(grid.flat[place], name, loop, rows[place // 2])
    figure.supxlabel("Blue: the instruction's share of its loop's samples. "
                     "Orange: the instruction that --why blames.", color=plots.FAINT_INK, size=10)
    return figure


def listing(loop: Loop) -> str:
    return "\n".join(
        f"  line {each['line'] or '?':<4} {text_of(each):<30} {loop.share(each):>4.0%} "
        f"{'#' * round(30 * loop.share(each)):<30} {'<- blamed' * loop.is_blamed(each)}".rstrip()
        for each in loop.instructions)
