"""The exercise: a hot function and a stall in a program that the student has not seen."""

import tempfile
from pathlib import Path

from labkit import commands, files, program
from labkit.lab import Exercise, Lab, Mark

TASK = """This program passes letters through six functions for about a second:

$ {bin}/lab-mailroom

One of the six uses the most CPU time. Now and then, one holds a letter up for a quarter of a
second. Name both, each with the model that suits it."""

Costs = dict[str, dict[str, int]]  # each function's cpu_ns and asleep_ns


def judge(answer: list[str], costs: Costs) -> Mark:
    if len(answer) != 2 or not set(answer) <= set(costs):
        return Mark(False, f"Give two of these names, the busy one first: {', '.join(costs)}.")
    busy, stalling = answer
    total_ns = sum(cost["cpu_ns"] for cost in costs.values())
    share = costs[busy]["cpu_ns"] / total_ns
    if busy != max(costs, key=lambda name: costs[name]["cpu_ns"]):
        return Mark(False, f"{busy} uses {share:.0%} of the CPU time, and another uses more. Which "
                           f"model says where CPU time goes?")
    if not costs[stalling]["asleep_ns"]:
        return Mark(False, f"{busy} is the busy one, but {stalling} never holds a letter up. A "
                           f"sleeping thread gets no samples. Which model records each wait?")
    return Mark(True, f"{busy} uses {share:.0%} of the CPU time. {stalling} slept for "
                      f"{costs[stalling]['asleep_ns'] / 1e6:.0f} ms, yet a profile gives it only "
                      f"{costs[stalling]['cpu_ns'] / total_ns:.0%}.")


def check(_: Lab, answer: list[str]) -> Mark:
    with tempfile.TemporaryDirectory() as directory:
        truth = Path(directory) / "truth.json"
        commands.run([program("mailroom"), truth])
        return judge(" ".join(answer).replace(",", " ").split(), files.read_json(truth))


EXERCISE = Exercise(TASK, "BUSY_FUNCTION STALLING_FUNCTION", check)
