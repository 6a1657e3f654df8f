"""Lab 8's picture: the long waits of each thread, and the server's time in three runs."""

from typing import Any

from accounts import STATES, Run, Stall
from labkit import plots

STATE_COLOURS = dict(zip(STATES, (plots.ORANGE, plots.PURPLE, plots.BLUE, plots.GREY)))
STATE_LETTERS = dict(zip(STATES, "#+.?"))
ROWS = {"spare-1": "wait_for_work", "storage": "write_to_device", "saver": "save_table",
        "server": "record_sale"}


def shares(run: Run) -> dict[str, float]:
    times = run.server_ms()
    return {state: ms / (sum(times.values()) or 1) for state, ms in times.items()}


def as_text(runs: dict[str, Run]) -> str:
    bars = [f"  {title:<16}" + "".join(STATE_LETTERS[state] * round(60 * share)
                                       for state, share in shares(run).items())
            for title, run in runs.items()]
    key = "   ".join(f"{letter} {state}" for state, letter in STATE_LETTERS.items())
    return "\n".join([*bars, f"  {'':<16}{key}"])


def draw_stalls(axes: Any, stalls: list[Stall]) -> None:
    start_ns = min((stall["time_ns"] for stall in stalls), default=0)
    labels = []
    for row, (thread, function) in enumerate(ROWS.items()):
        own = [stall for stall in stalls if stall["comm"] == thread and stall["duration_ns"]
               and stall["fields"]["state"] == "blocked"]
        axes.broken_barh([((stall["time_ns"] - start_ns) / 1e9, stall["duration_ns"] / 1e9)
                          for stall in own], (row - 0.3, 0.6),
                         color=plots.GREY if thread.startswith("spare") else plots.BLUE)
        seen = any(function in (stall["stack"] or []) for stall in own)
        labels.append(f"{thread} in {function}" if seen else thread)
    axes.set_yticks(range(len(ROWS)), labels)
    axes.set(title="Long sleeps: three threads, one cause", xlabel="seconds")


def draw_states(axes: Any, runs: dict[str, Run]) -> None:
    left = [0.0] * len(runs)
    for state, colour in STATE_COLOURS.items():
        widths = [100 * shares(run)[state] for run in runs.values()]
        if any(widths):
            axes.barh(list(runs), widths, 0.6, left=left, color=colour, label=state)
        left = [edge + width for edge, width in zip(left, widths)]
    axes.invert_yaxis()
    axes.set(title="The server's elapsed time", xlabel="per cent", xlim=(0, 100))
    axes.legend(ncol=4, loc="lower right", bbox_to_anchor=(1, 0.97), columnspacing=1,
                handlelength=1)


def draw(pyplot: Any, stalls: list[Stall], runs: dict[str, Run]) -> Any:
    figure, (upper, lower) = pyplot.subplots(2, figsize=(8, 4.4), layout="constrained")
    draw_stalls(upper, stalls)
    draw_states(lower, runs)
    return figure
