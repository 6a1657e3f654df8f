"""The exercise: overturn a colleague's profile. The checker runs the program to learn the truth."""

from labkit import commands, program
from labkit.lab import Exercise, Lab, Mark
from measure import true_shares

TOLERANCE = 0.1

TASK = """
A colleague has profiled an archiver, and wants to spend next week making pack_files faster. This is
the evidence:

$ {bin}/cst sample -e cpu-clock:u --call-graph fp -o {directory}/theirs.folded -- {bin}/lab-archiver

The archiver's loop, serve, calls four stages. Which stage really costs the most CPU time, with all
that it calls, and what percentage of the whole is that? A flame graph (-o mine.html) shows such
totals. Use measurements, not the source. (Without perf_event your colleague's command
does not run; you can still find the answer.)
"""


def judge(stage: str, share: float, truth: dict[str, float]) -> Mark:
    if stage not in truth:
        return Mark(False, f"{stage} is not one of the stages that serve calls, which are "
                           f"{', '.join(sorted(truth))}. A flame graph (-o mine.html) "
                           "shows each with all that it calls.")
    if truth[stage] < max(truth.values()):
        return Mark(False, f"Another stage costs more than {stage}. Read every line under your "
                           "table. One profile can tell two lies, and mending one is not enough.")
    if abs(share - truth[stage]) > TOLERANCE:
        return Mark(False, f"That is the stage, but {share:.0%} is more than {100 * TOLERANCE:.0f} "
                           "points from its share. Do your samples cover all of the CPU time that "
                           "`cst count` finds, and is each under its true caller?")
    return Mark(True, f"By the program's own clock, {stage} takes {truth[stage]:.0%}. Your "
                      "colleague's profile lost part of that to a missing frame, and the rest to "
                      "the kernel.")


def check(lab: Lab, answer: list[str]) -> Mark:
    try:
        stage, percent = answer
        share = float(percent.removesuffix("%").replace(",", ".")) / 100
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        return Mark(False, "Give a function and a percentage from 0 to 100, as in: my_stage 25")
    ledger = commands.run([program("archiver"), 10, "/dev/stdout"])
    return judge(stage, share, true_shares(ledger))


EXERCISE = Exercise(TASK, "STAGE PERCENT", check)
