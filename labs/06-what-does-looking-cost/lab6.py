"""Lab 6: measures what counting, sampling and tracing cost, against an unwatched twin."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import costs  # noqa: E402
import picture  # noqa: E402
from claims import judge  # noqa: E402
from costs import Run  # noqa: E402
from labkit import CST, console, files, program  # noqa: E402
from labkit.commands import Command  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from task import EXERCISE  # noqa: E402

MAX_SAMPLE_RATE = Path("/proc/sys/kernel/perf_event_max_sample_rate")
FAULT_DEPTH = 30
QUESTIONS = {
    "count": "By how much does counting its page faults slow a program?",
    "sample": "By how much does sampling at 1,000 Hz slow it?",
    "stack": "By how much does tracing 10,000 events a second, with stacks, slow it?",
    "payer": "Who pays more CPU time for a traced mark?",
}


def introduce(lab: Lab) -> None:
    console.say("Two copies of a program take turns at the same millisecond of work, on one CPU. "
                "A tool watches one of them, so the difference in their CPU time is what it costs. "
                "Rates are for each second of the work's own CPU time, and each +- is two standard "
                "errors.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    for name in ("count", "sample", "stack"):
        lab.predict_number(name, QUESTIONS[name], "%")
    lab.predict("payer", QUESTIONS["payer"], ["program", "tool"])


def measure(lab: Lab, label: str, work: Command = (), tool: Command = ()) -> Run:
    """`tool` is the arguments of cst. The raw rounds stay, in a file named after `label`."""
    name = label.replace(",", "").replace(" ", "-")
    truth, summary = lab.directory / f"{name}.json", lab.directory / "summary.json"
    # Traces are large, and only their cost matters here.
    output = lab.directory / ("out.folded" if "sample" in tool else "out.jsonl")
    summarised = bool(tool) and "count" not in tool
    totals: Command = ["--summary", summary] if summarised else []
    watcher: Command = [CST, *tool, "-o", output, *totals, "--"] if tool else []
    try:
        lab.run(program("twins"), "--rounds", 40 if lab.quick else 200, *work, "--truth", truth,
                *watcher)
        run = costs.read_run(label, files.read_json(truth),
                             files.read_json(summary) if summarised else {})
    finally:
        output.unlink(missing_ok=True)
        summary.unlink(missing_ok=True)
    lab.details.setdefault("runs", []).append(asdict(run))
    return run


def tabulate(runs: Sequence[Run]) -> None:
    console.table(["run", "per second", "lost", "in the program", "cost of one", "in the tool"], [
        [run.label, f"{run.rate_hz:,.0f}", f"{run.lost:,}", run.program.percent(),
         run.each_ns.microseconds() if run.rate_hz else "not measured",
         f"{run.tool_cpu_ns / run.work_ns:.0%}"] for run in runs], cell_width=26)
    if any(run.lost_share > claims.MOST_LOST for run in runs):
        console.say("The tool fell behind. Lost records are cheap, so where there are many, the "
                    "cost of one is too low.", "  ")


def control(lab: Lab) -> None:
    console.heading("1. No tool: how small a cost could we see?")
    run = measure(lab, "control")
    by_the_wall = costs.overhead(files.read_json(lab.directory / "control.json")["rounds"],
                                 "elapsed_ns")
    judge(lab, claims.fair_test(run))
    console.say(f"By elapsed time, they differ by {by_the_wall.percent()}.", "  ")


def counting(lab: Lab) -> Run:
    console.heading("2. Counting")
    run = measure(lab, "counted", ["--faults", 20], ["count", "-e", "page-faults"])
    judge(lab, claims.counting_is_cheap(run))
    return run


def sample(lab: Lab, label: str, rate_hz: int, depth: int) -> Run:
    # The kernel lowers this limit by itself when samples take too long.
    if lab.machine.perf_event:
        rate_hz = min(rate_hz, int(int(MAX_SAMPLE_RATE.read_text()) * 0.9))
    return measure(lab, label, ["--depth", depth], ["sample", "-e", "cpu-clock", "-F", rate_hz])


def sampling_by_rate(lab: Lab) -> list[Run]:
    console.heading("3. Sampling, by rate")
    rates = [1000, 10000, 20000] if lab.quick else [1000, 5000, 10000, 15000, 20000]
    if not lab.machine.perf_event:
        rates = [250, 1000, 2000] if lab.quick else [250, 500, 1000, 1500, 2000]
        console.say("perf_event is denied, so cst stops the program with ptrace for each sample. "
                    "The time for which it stands still is a further cost, not in its CPU time.")
    runs = [sample(lab, f"sampled at {rate:,} Hz", rate, 1) for rate in rates]
    tabulate(runs)
    console.say("These are the rates that were reached. They can exceed -F, because samples "
                "stretch the work and the extra time is sampled too.", "  ")
    judge(lab, claims.follows_rate("sample_rate_costs", "sample", runs))
    return runs


def sampling_by_depth(lab: Lab) -> dict[int, Run]:
    console.heading("4. Sampling, by stack depth")
    if not lab.machine.perf_event:
        lab.not_measured("depth_costs", claims.DEEPER, "Without perf_event it is cst that copies "
                         "the stack, while the program stands still.")
        return {}
    runs = {depth: sample(lab, f"sampled at depth {depth}", 10000, depth)
            for depth in ([1, 120] if lab.quick else [1, 30, 60, 120])}
    tabulate(list(runs.values()))
    judge(lab, claims.depth_costs(runs[1], runs[120]))
    return runs


def tracing_by_rate(lab: Lab) -> list[Run]:
    console.heading("5. Tracing, by event rate")
    tool = ["trace", "-e", "cst:mark"]
    runs = [measure(lab, f"{marks:,} marks a round", ["--marks", marks], tool)
            for marks in ([50, 500, 1000, 2000] if lab.quick else [50, 500, 1000, 1500, 2000])]
    tabulate(runs)
    judge(lab, claims.follows_rate("event_rate_costs", "mark", runs))
    judge(lab, claims.tool_pays_too(runs))
    return runs


def tracing_by_payload(lab: Lab) -> dict[str, list[Run]]:
    console.heading("6. Tracing, by payload")
    if not lab.machine.perf_event:
        lab.not_measured("payload_costs", claims.PAYLOAD, "Only perf_event gives events a stack.")
        return {}
    tools = {"no stack": ["trace", "-e", "page-faults"],
             "with stack": ["trace", "-e", "page-faults", "-g"]}
    runs = {payload: [measure(lab, f"{faults} faults, {payload}",
                              ["--depth", FAULT_DEPTH, "--faults", faults], tool)
                      for faults in ([20] if lab.quick else [5, 10, 20])]
            for payload, tool in tools.items()}
    tabulate([*runs["no stack"], *runs["with stack"]])
    judge(lab, claims.payload_costs(runs["no stack"][-1], runs["with stack"][-1]))
    return runs


def compare(lab: Lab, counted: Run, sweeps: picture.Sweeps) -> None:
    """Overhead has no truth but a measurement, so that column has the twins' own totals."""
    def truth(run: Run) -> str:
        return (f"{run.alone_ns / 1e6:.1f} ms alone, {run.watched_ns / 1e6:.1f} ms watched at "
                f"{run.rate_hz:,.0f} a second")

    fitted = {"sample": costs.cost_of_one_ns(sweeps.rates),
              "mark": costs.cost_of_one_ns(sweeps.marks),
              "mark, in the tool": costs.tool_cost_of_one_ns(sweeps.marks),
              **{f"fault, {name}": costs.cost_of_one_ns(runs)
                 for name, runs in sweeps.faults.items()}}
    lab.details["cost_of_one_ns"] = {name: asdict(cost) for name, cost in fitted.items()}
    console.heading("The cost of one, fitted")
    console.table(["record", "CPU time"],
                  [[name, cost.microseconds()] for name, cost in fitted.items()])
    stacks, payer = sweeps.faults.get("with stack"), claims.tool_pays_too(sweeps.marks).margin
    usual = min(sweeps.rates, key=lambda run: abs(run.rate_hz - 1000))
    answers = {
        "count": (counted.program.percent(), truth(counted)),
        "sample": (usual.program.percent(), truth(usual)),
        "stack": ((f"{(fitted['fault, with stack'] * 1e-5).percent()}, by the fit",
                   truth(stacks[len(stacks) // 2])) if stacks else ("not measured", "-")),
        "payer": ("tool" if payer.value > 0 else "program",
                  f"in the busiest run, the tool used {sweeps.marks[-1].tool_cpu_ns / 1e6:.0f} ms; "
                  f"{truth(sweeps.marks[-1])}")}
    lab.compare([Comparison(name, QUESTIONS[name], *answers[name]) for name in QUESTIONS])


def lab6(lab: Lab) -> None:
    introduce(lab)
    control(lab)
    counted = counting(lab)
    sweeps = picture.Sweeps(sampling_by_rate(lab), sampling_by_depth(lab), tracing_by_rate(lab),
                            tracing_by_payload(lab))
    compare(lab, counted, sweeps)
    lab.picture("overhead.png", "Overhead by rate, depth and payload",
                lambda pyplot: picture.draw(pyplot, sweeps), picture.draw_text(sweeps))


if __name__ == "__main__":
    main(6, "what does looking cost", lab6, EXERCISE)
