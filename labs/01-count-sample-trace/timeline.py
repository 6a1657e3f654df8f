"""The picture: each worker's samples as ticks, and the traced stalls as bars, run above run."""

from pathlib import Path
from typing import Any

from claims import HOT_FUNCTION
from labkit import plots
from labkit.observe import Observation, Stall
from questions import cpu_per_request_ns, ms

TICKS_PER_LANE = 300  # any more would merge into a solid bar
TEXT_COLUMNS = 80
COLOURS = {HOT_FUNCTION: plots.ORANGE, "pool_spin": plots.PURPLE}
STALL_LABELS = {"sleep": "asleep", "spin": "spinning", "other": "stalled"}


def workers(run: Observation) -> list[int]:
    return sorted({sample.tid for sample in run.samples if "handle_request" in sample.stack})


def seconds(run: Observation, time_ns: int) -> float:
    start_ns: int = run.truth["start_ns"]
    return (time_ns - start_ns) / 1e9


def draw_stall(axes: Any, run: Observation, stall: Stall, lane: int) -> None:
    left, width = seconds(run, stall.time_ns), stall.duration_ns / 1e9
    axes.barh(lane, width, left=left, height=0.86, color=plots.PALE_BLUE, edgecolor=plots.BLUE,
              linewidth=1.3)
    label = f"{ms(stall.duration_ns)} {STALL_LABELS[stall.kind]}"
    style = {"ha": "center", "va": "center", "color": plots.BLUE, "fontweight": "bold"}
    if stall.kind == "sleep":
        axes.text(left + width / 2, lane, label, fontsize=9, **style)
    else:  # there are ticks inside: keep to the lower half, and leave the upper to them
        axes.barh(lane + 0.19, width * 0.98, left=left + width * 0.01, height=0.42,
                  color=plots.PALE_BLUE, zorder=2.5)
        axes.text(left + width / 2, lane + 0.21, label, fontsize=8, **style)


def draw_run(axes: Any, title: str, run: Observation, stride: int) -> None:
    tids = workers(run)
    for lane, tid in enumerate(tids):
        samples = [sample for sample in run.samples if sample.tid == tid][::stride]
        axes.vlines([seconds(run, sample.time_ns) for sample in samples], lane - 0.3, lane + 0.3,
                    colors=[COLOURS.get(sample.function, plots.GREY) for sample in samples],
                    linewidth=1.2)
        for stall in run.stalls:
            if stall.tid == tid:
                draw_stall(axes, run, stall, lane)
    axes.set_title(title)
    axes.set_yticks(range(len(tids)), [f"worker {lane + 1}" for lane in range(len(tids))])
    axes.set_ylim(len(tids) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.text(1.085, 0.46, ms(cpu_per_request_ns(run), 2), transform=axes.transAxes, ha="center",
              va="bottom", fontsize=13, fontweight="bold")
    axes.text(1.085, 0.42, "counted CPU\nper request", transform=axes.transAxes, ha="center",
              va="top", fontsize=8.5, color=plots.FAINT_INK)


def draw_legend(pyplot: Any, figure: Any) -> None:
    def tick(colour: str, label: str) -> Any:
        return pyplot.Line2D([], [], color=colour, marker="|", markersize=12, markeredgewidth=2.5,
                             linestyle="", label=label)

    handles = [tick(colour, f"sample in {name}") for name, colour in COLOURS.items()]
    handles.append(tick(plots.GREY, "any other sample"))
    handles.append(pyplot.Rectangle((0, 0), 1, 1, facecolor=plots.PALE_BLUE,
                                    edgecolor=plots.BLUE, label="traced stall"))
    figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(0.065, 0.94), ncol=4,
                  handletextpad=0.4)


def draw_picture(runs: dict[str, Observation], path: Path) -> bool:
    """False if matplotlib is missing."""
    pyplot = plots.pyplot()
    if pyplot is None:
        return False
    figure, rows = pyplot.subplots(len(runs), sharex=True, figsize=(10.5, 7.2))
    figure.subplots_adjust(left=0.08, right=0.87, top=0.83, bottom=0.08, hspace=0.55)
    # What a lane would hold if its thread never left the CPU.
    most = max(len(run.samples) * run.truth["duration_ns"] / run.count("task-clock")
               for run in runs.values())
    stride = max(1, round(most / TICKS_PER_LANE))
    for axes, (title, run) in zip(rows, runs.items()):
        draw_run(axes, title, run, stride)
    rows[-1].set_xlim(0, max(run.truth["duration_ns"] for run in runs.values()) / 1e9)
    rows[-1].set_xlabel("seconds" + (f" (one sample in {stride} is drawn)" if stride > 1 else ""))
    figure.suptitle("One service, counted, sampled and traced", x=0.08, y=0.975, ha="left",
                    fontsize=15, fontweight="bold")
    draw_legend(pyplot, figure)
    figure.savefig(path)
    return True


def text_lane(run: Observation, tid: int) -> str:
    def column(time_ns: int) -> int:
        position = int(seconds(run, time_ns) * 1e9 / run.truth["duration_ns"] * TEXT_COLUMNS)
        return min(max(position, 0), TEXT_COLUMNS - 1)

    cells = [" "] * TEXT_COLUMNS
    for sample in run.samples:
        if sample.tid == tid:
            cells[column(sample.time_ns)] = "|"
    for stall in run.stalls:
        if stall.tid == tid:
            for index in range(column(stall.time_ns), column(stall.time_ns + stall.duration_ns)):
                cells[index] = "#" if cells[index] == "|" and stall.kind == "spin" else "="
    return "".join(cells)


def draw_text(runs: dict[str, Observation]) -> str:
    lines = ["| samples    = traced stall, asleep    # traced stall, with samples"]
    for title, run in runs.items():
        lines += ["", f"{title} ({run.truth['duration_ns'] / 1e9:.1f} s)"]
        lines += [f"  worker {lane + 1}  {text_lane(run, tid)}"
                  for lane, tid in enumerate(workers(run))]
    return "\n".join(lines) + "\n"
