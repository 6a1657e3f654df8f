"""Records lab-kitchen, reads the samples back in their order, and asks cst diff."""

import contextlib
import sqlite3
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labkit import CST, LabError, commands, program
from labkit.commands import Command, Word
from labkit.files import read_json
from labkit.lab import Lab

SAMPLES = """SELECT text FROM samples JOIN stack_texts USING (stack)
             WHERE stream = (SELECT id FROM streams WHERE name = 'cpu') ORDER BY time_ns"""


@dataclass(frozen=True)
class Run:
    samples: list[str]  # the job that each was taken in; start-up and the like are left out
    calls: dict[str, int]

    def true_share(self, function: str) -> float:
        return self.calls[function] / sum(self.calls.values())

    def share(self, function: str) -> float:
        return self.samples.count(function) / len(self.samples)


def rate(lab: Lab) -> int:
    return 5000 if lab.machine.perf_event else 2000


def recording(lab: Lab, path: Path, *options: str) -> list[Word]:
    return [CST, "sample", "-F", rate(lab), "-o", path, "--", program("kitchen"), *options,
            f"--output={lab.directory / 'truth' / path.parent.name}-{path.stem}.json"]


def read_run(lab: Lab, path: Path) -> Run:
    truth = read_json(lab.directory / "truth" / f"{path.parent.name}-{path.stem}.json")
    calls = {name: job["calls"] for name, job in truth["jobs"].items()}
    with contextlib.closing(sqlite3.connect(path)) as database:
        samples = [name for stack, in database.execute(SAMPLES)
                   for name in (stack or "").split(";") if name in calls]
    if not samples:
        raise LabError(f"{path} has no samples of the kitchen's functions")
    return Run(samples, calls)


def empty_directory(lab: Lab, name: str) -> Path:
    """cst diff reads a whole directory, so an earlier lab's runs must go."""
    for directory in (lab.directory / "truth", lab.directory / name):
        directory.mkdir(exist_ok=True)
    for old in directory.glob("[0-9]*.cst"):
        old.unlink()
    return directory


def run_round(lab: Lab, round_: list[Command]) -> None:
    """The kitchen goes by CPU time, so its runs may share the machine. The fallback's timer
    would miss samples then."""
    with contextlib.ExitStack() as stack:
        running = []
        for command in round_:
            running.append(stack.enter_context(commands.started(command)))
            if not lab.machine.perf_event:
                running.pop().wait()
        for each in running:
            each.wait()


def repeat(lab: Lab, times: int, sides: dict[str, list[str]]) -> dict[str, list[Run]]:
    """A directory of runs for each side. Every round has one run of each; the first is shown."""
    directories = {name: empty_directory(lab, name) for name in sides}
    paths = {name: [directory / f"{number}.cst" for number in range(1, times + 1)]
             for name, directory in directories.items()}
    for number in range(times):
        round_: list[Command] = [recording(lab, paths[name][number], *options)
                                 for name, options in sides.items()]
        for command in round_ if number == 0 else []:
            commands.show(command)
        run_round(lab, round_)
    print(f"  ... and so on, to {times}.cst", flush=True)
    return {name: [read_run(lab, path) for path in paths[name]] for name in sides}


def long_run(lab: Lab, wanted: int) -> Run:
    """Short of samples, as the fallback can be on a busy machine, it adds further runs."""
    directory, samples = empty_directory(lab, "long"), list[str]()
    for number in range(1, 11):
        path = directory / f"{number}.cst"
        ms = max(wanted - len(samples), 1000) * 1100 // rate(lab)  # with a tenth to spare
        lab.run(*recording(lab, path, f"--ms={ms}"))
        run = read_run(lab, path)
        samples += run.samples
        if len(samples) >= wanted:
            return Run(samples[:wanted], run.calls)
    raise LabError(f"ten runs gave only {len(samples):,} of the {wanted:,} samples needed")


def quote(output: str) -> None:
    """Indented, with paths as short as those of the commands."""
    print("\n" + textwrap.indent(output.replace(f"{Path.cwd()}/", "./"), "    "), flush=True)


def diff(lab: Lab, name: str, before: Path, after: Path, *options: Word) -> Any:
    """Shows what cst diff says, and returns that as JSON."""
    path = lab.directory / f"{name}.json"
    quote(lab.run(CST, "diff", before, after, *options, "-o", path).stdout)
    return read_json(path)
