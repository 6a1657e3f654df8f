"""The first commits step by step, and which events of each flood arrived."""

from typing import Any

from labkit import plots
from traces import Trace

COLOURS = {"write": plots.GREY, "sync": plots.BLUE, "ack": plots.ORANGE}
COMMITS_SHOWN = 3
TEXT_WIDTH = 60


def first_steps(trace: Trace) -> list[str]:
    return [step for commit in trace.commits()[:COMMITS_SHOWN] for step in commit]


def missing(flood: Trace) -> list[range]:
    """The numbers of the events that did not arrive."""
    starts = [(flood.numbers[hole.place - 1] + 1 if hole.place else 0, hole.count)
              for hole in flood.holes()]
    return [range(start, start + count) for start, count in starts]


def draw_order(axes: Any, stores: dict[str, Trace]) -> None:
    for row, trace in enumerate(stores.values()):
        for place, step in enumerate(first_steps(trace)):
            left = place + place // 3 * 0.4
            axes.barh(row, 0.94, 0.7, left, color=COLOURS[step])
            axes.text(left + 0.47, row, step, ha="center", va="center",
                      color="white" if step == "sync" else plots.INK)
    axes.set_yticks(range(len(stores)), list(stores))
    axes.set_xticks([1.47 + 3.4 * number for number in range(COMMITS_SHOWN)],
                    [f"commit {number}" for number in range(COMMITS_SHOWN)])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    axes.set_title("The same steps, in another order")


def draw_flood(axes: Any, name: str, flood: Trace) -> None:
    axes.barh(0, flood.truth["sent"], color=plots.BLUE)
    for hole in missing(flood):
        axes.barh(0, len(hole), left=hole.start, color=plots.PALE_BLUE)
        if len(hole) > flood.truth["sent"] / 7:
            axes.text(hole.start + len(hole) / 2, 0, f"{len(hole):,} lost",
                      ha="center", va="center")
    first, last = flood.truth["burst"]
    axes.plot([first, last], [0.65, 0.65], color=plots.INK, marker="|", clip_on=False)
    axes.text((first + last) / 2, 0.75, "cst is stopped", ha="center", va="bottom")
    axes.set(yticks=[], ylim=(-0.5, 1.3), xlabel="events, in the order in which they were sent")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_title(f"A flood of {name}: {len(flood.steps):,} of {flood.truth['sent']:,} arrived")


def draw(pyplot: Any, stores: dict[str, Trace], floods: dict[str, Trace]) -> Any:
    rows = 1 + len(floods)
    figure, panels = pyplot.subplots(rows, figsize=(7, 1.7 * rows), layout="constrained",
                                     gridspec_kw={"hspace": 0.15})
    draw_order(panels[0], stores)
    for axes, (name, flood) in zip(panels[1:], floods.items()):
        draw_flood(axes, name, flood)
    for axes in panels:
        axes.spines["left"].set_visible(False)
    return figure


def draw_text(stores: dict[str, Trace], floods: dict[str, Trace]) -> str:
    lines = [f"  {name:12}" + " | ".join(map(" ".join, trace.commits()[:COMMITS_SHOWN]))
             for name, trace in stores.items()]
    lines += ["", "  Each flood from its first event to its last (# arrived, . lost):"]
    for name, flood in floods.items():
        holes = missing(flood)
        numbers = (column * flood.truth["sent"] // TEXT_WIDTH for column in range(TEXT_WIDTH))
        lines.append(f"  {name:12}" + "".join("." if any(number in hole for hole in holes) else "#"
                                              for number in numbers))
    return "\n".join(lines)
