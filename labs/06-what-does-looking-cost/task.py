"""The exercise: the whole cost of tracing a program that the lab did not measure."""

import re
import resource
import statistics
import tempfile
from pathlib import Path

from labkit import CST, commands, program
from labkit.commands import Command
from labkit.lab import Exercise, Lab, Mark

LEDGER = program("ledger")
ROUNDS = 5
TOLERANCE = 2  # a factor, either way

TASK = """
{bin}/lab-ledger is a batch job that marks its progress. Its owners want to leave this running, on
a machine with no CPU time to spare:

$ {bin}/cst trace -e cst:mark -o {directory}/ledger.jsonl -- {bin}/lab-ledger

By what percentage will the machine's CPU time for the job grow? Estimate it from a rate and the
costs that the lab fitted. Then measure it. An answer within a factor of two is right.
"""


def cpu_seconds(command: Command) -> float:
    """Of the command and all that it started."""
    def so_far() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    before = so_far()
    commands.run(command)
    return so_far() - before


def measure_growth(lab: Lab) -> float:
    with tempfile.TemporaryDirectory(dir=lab.directory) as directory:
        traced: Command = [CST, "trace", "-e", "cst:mark", "-o", Path(directory) / "ledger.jsonl",
                           "--", LEDGER]
        return statistics.median(100 * (cpu_seconds(traced) / cpu_seconds([LEDGER]) - 1)
                                 for _ in range(ROUNDS))


def mark(answer: float, measured: float) -> Mark:
    if answer < measured / TOLERANCE:
        return Mark(False, "It costs more than that. Who else uses a CPU while the job is traced? "
                    "And is your rate for each second of CPU time?")
    if answer > measured * TOLERANCE:
        return Mark(False, "It costs less than that. Give the growth, not the new total, and use "
                    "CPU time: elapsed time includes other programs' turns.")
    return Mark(True, f"In {ROUNDS} paired rounds just now, the median growth was {measured:.0f}%.")


def check(lab: Lab, answer: list[str]) -> Mark:
    number = re.fullmatch(r"\+?(\d+(?:[.,]\d+)?) ?%?", " ".join(answer))
    if not number:
        return Mark(False, f"'{' '.join(answer)}' is not a percentage, such as 12 or 12.5%.")
    return mark(float(number[1].replace(",", ".")), measure_growth(lab))


EXERCISE = Exercise(TASK, "PERCENT", check)
