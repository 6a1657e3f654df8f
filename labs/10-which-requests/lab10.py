"""Lab 10: joins samples with requests, and checks each label's cost against the truth."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import claims  # noqa: E402
import picture  # noqa: E402
from claims import Groups, Json  # noqa: E402
from clocks import try_clocks  # noqa: E402
from labkit import CST, CYCLELAB, console  # noqa: E402
from labkit.commands import Word, short_path  # noqa: E402
from labkit.files import read_json  # noqa: E402
from labkit.lab import Comparison, Lab, main  # noqa: E402
from task import EXERCISE  # noqa: E402

QUESTIONS = {
    "running": "What share of its time does a request of over 2 ms spend on a CPU?",
    "sampled": "How many samples do 100 requests get?",
    "share": "What share of the requests' CPU time is arm B's?",
    "late": "With a log that is 20 ms late, what share of the samples joins?",
}
Row = tuple[str, str]  # measured, and true


@dataclass(frozen=True)
class Run:
    """A recording of the experiment, with its table of requests and its ground truth."""
    lab: Lab
    inputs: list[Word]
    truth: Json

    def report(self, name: str, *options: Word) -> Json:
        result = self.lab.directory / f"{name}.json"
        self.lab.run(CST, "report", *self.inputs, *options, "-o", result)
        return dict(read_json(result))


def record(lab: Lab, name: str, requests: int, *options: str) -> Run:
    recording, table, truth = (lab.directory / f"{name}.{end}"
                               for end in ("cst", "csv", "truth.json"))
    lab.run(CST, "sample", *options, "-o", recording, "--", CYCLELAB, "experiment",
            f"--requests={requests}", f"--table={table}", f"--output={truth}")
    return Run(lab, [recording, "--requests", table], read_json(truth))


def introduce(lab: Lab) -> None:
    console.say("Two threads serve requests of about 0.1 ms, and cst takes a sample in each 1 ms "
                "of CPU time. Half of the requests are in arm B of an experiment, where ranking "
                "takes 40 units of work and not 20; all else takes 70. A few requests also call a "
                "backend, which answers in 2 to 6 ms.")
    if not lab.machine.perf_event:
        console.say("perf_event is denied here, so the period is 4 ms.")
    if lab.interactive:
        print("\nPredict first. (Enter skips.)")
    for name, question in QUESTIONS.items():
        lab.predict_number(name, question, "samples" if name == "sampled" else "%")


def slow_requests(lab: Lab, run: Run) -> Row:
    where = ["--where", "experiment=B,latency_ms>2"]
    pages = [lab.directory / f"slow-{metric}.html" for metric in ("cpu", "wait")]
    cpu = run.report("slow-cpu", *where, "-o", pages[0])
    verdict = claims.slow_requests_wait(cpu)
    if lab.machine.perf_event:
        lab.conclude(verdict)
    else:
        lab.not_measured(verdict.name, verdict.claim, "A sample by ptrace stops the thread, so "
                         "sampled requests become slow ones, and their CPU time reads too high.")
    wait = run.report("slow-wait", *where, "--metric", "wait", "-o", pages[1])
    lab.conclude(claims.wait_names_backend(cpu, wait))
    requests = cpu["requests"]
    if (requests["runnable_ns"] or 0) > (requests["asleep_ns"] or 0):
        console.say("They waited longer for a CPU than for the backend: this machine is busy, and "
                    "that made many requests slow.", "  ")
    console.say(f"Open {short_path(pages[0])} and {short_path(pages[1])}", "  ")
    share = requests["cpu_ns"] / requests["count"] / requests["latency_ns"]["mean"]
    arm = run.truth["by_experiment"]["B"]
    return f"{share:.0%}", (f"B's requests run for {arm['cpu_ns'] / arm['requests'] / 1e6:.2f} ms; "
                            f"a sleep lasts {arm['sleep_ns'] / arm['slow_requests'] / 1e6:.1f}")


def split_cpu(lab: Lab, run: Run) -> Groups:
    report = run.report("arms", "--by", "experiment", "--top", 50)
    arms = dict(sorted(claims.groups_of(report).items()))
    console.table(["arm", "requests", "samples", "CPU by cst", "by its own clock"],
                  [[name, f"{arm['requests']['count']:,}", f"{arm['samples']:,}",
                    f"{arm['weight'] / 1e6:,.0f} ms",
                    f"{run.truth['by_experiment'][name]['cpu_ns'] / 1e6:,.0f} ms"]
                   for name, arm in arms.items()])
    if not lab.machine.kernel_mode:
        console.say("Time in the kernel is not sampled as such here, and the program's own clock "
                    "includes it. Compare the shares, not the totals.", "  ")
    lab.conclude(claims.short_requests_add_up(arms, run.truth, lab.machine.kernel_mode))
    lab.conclude(claims.request_code_joins(report, arms))
    lab.conclude(claims.arms_keep_their_code(arms))
    return arms


def diff_arms(lab: Lab, run: Run) -> None:
    result, page = lab.directory / "diff.json", lab.directory / "diff.html"
    lab.run(CST, "diff", *run.inputs, "--before", "experiment=A", "--after", "experiment=B",
            "-o", page, "-o", result)
    diff = read_json(result)
    verdict = claims.diff_finds_ranking(diff)
    if not verdict.holds and diff["after"]["samples"] < 600:
        lab.not_measured(verdict.name, verdict.claim, "B got under 600 samples, too few to tell.")
    else:
        lab.conclude(verdict)


def split_bytes(lab: Lab) -> picture.Panels:
    run = record(lab, "bytes", 2000 if lab.quick else 20000, "--metric", "all")
    memory = "touched" if lab.machine.perf_event else "allocated"
    panels: picture.Panels = {}
    for name, metric, label in (("memory", memory, "experiment"), ("network", "sent", "slice")):
        groups = claims.groups_of(run.report(name, "--metric", metric, "--by", label))
        true = {value: sums[f"{metric}_bytes"] for value, sums in run.truth[f"by_{label}"].items()}
        bars = {value: (groups.get(value, {}).get("weight", 0) / 1e6, amount / 1e6)
                for value, amount in true.items()}
        console.table([label, f"{metric}, by cst", "by its own count"],
                      [[value, *(f"{mb:,.2f} MB" for mb in pair)] for value, pair in bars.items()])
        lab.conclude(claims.bytes_agree(name, groups, true))
        panels[f"{metric.capitalize()}, MB"] = bars
    return panels


def cpu_rows(arms: Groups, truth: Json) -> dict[str, Row]:
    samples = sum(arm["samples"] for arm in arms.values())
    total, true = sum(arm["weight"] for arm in arms.values()), truth["in_requests"]
    return {"sampled": (f"{100 * samples / true['requests']:.0f}",
                        f"they ran for {true['cpu_ns'] / true['requests'] / 1e4:.0f} ms"),
            "share": (f"{arms['B']['weight'] / total:.1%}",
                      f"{truth['by_experiment']['B']['cpu_ns'] / true['cpu_ns']:.1%}")}


def lab10(lab: Lab) -> None:
    introduce(lab)
    console.heading("1. What do the slow requests of arm B do?")
    run = record(lab, "run", 6000 if lab.quick else 40000)
    rows = {"running": slow_requests(lab, run)}
    console.heading("2. What does each arm cost?")
    arms = split_cpu(lab, run)
    rows |= cpu_rows(arms, run.truth)
    console.heading("3. What does B do that A does not?")
    diff_arms(lab, run)
    console.heading("4. Memory and network")
    panels = {"CPU, ms": {name: (arm["weight"] / 1e6,
                                 run.truth["by_experiment"][name]["cpu_ns"] / 1e6)
                          for name, arm in arms.items()}, **split_bytes(lab)}
    console.heading("5. A log on another clock")
    rows["late"] = f"{try_clocks(lab):.0%}", "they join, but with the wrong requests"
    lab.compare([Comparison(name, QUESTIONS[name], *row) for name, row in rows.items()])
    lab.picture("labels.png", "Cost by label", lambda pyplot: picture.draw(pyplot, panels),
                picture.as_text(panels))


if __name__ == "__main__":
    main(10, "which requests", lab10, EXERCISE)
