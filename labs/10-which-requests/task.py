"""Lab 10's exercise. The checker finds the answer in the gateway's ledger of what it served."""

import re
from collections import defaultdict

from labkit import commands, program
from labkit.lab import Exercise, Lab, Mark

TASK = """One kind of request to the gateway costs over twice as much CPU time as the others. Find
its label, and the function that only those requests call. The gateway's number is a seed, which
deals the parts anew: use the one that you were given, or any from 1 to 1000000. It writes
gateway.log and gateway.csv into the directory that you name. Begin with:

$ {bin}/cst sample -o {directory}/mine.cst -- {bin}/lab-gateway 1 {directory}"""

Ledger = dict[str, set[int]]  # the requests that have each label, or call each function


def read_ledger(seed: int) -> Ledger:
    ledger: Ledger = defaultdict(set)
    lines = commands.run([program("gateway"), seed, "--ledger"]).splitlines()
    for request, line in enumerate(lines):
        for word in line.split():
            ledger[word].add(request)
    return dict(ledger)


def quirk(ledger: Ledger) -> tuple[str, str]:
    """The label and the function that belong to exactly the same requests."""
    return next((label, function) for label in ledger for function in ledger
                if "=" in label and "=" not in function and ledger[label] == ledger[function])


def mark(ledger: Ledger, label: str, function: str) -> Mark:
    labels = sorted(word for word in ledger if "=" in word)
    if label not in labels:
        return Mark(False, f"The labels are {', '.join(labels)}.")
    share = len(ledger[label]) / len(ledger["route"])
    if label != quirk(ledger)[0]:
        return Mark(False, f"{label} is {share:.0%} of the requests, and no function is theirs "
                           "alone. Compare the cost per request, not the total, in each column.")
    if function != quirk(ledger)[1]:
        return Mark(False, f"Those are the requests, but {function} is not what sets them apart. "
                           "Compare their profile with that of all the others.")
    return Mark(True, f"All {len(ledger[label])} requests with {label} call {function}, and no "
                      "other does.")


def check(_: Lab, answer: list[str]) -> Mark:
    if len(answer) != 3 or not re.fullmatch(r"[1-9][0-9]{0,5}|1000000", answer[0]):
        return Mark(False, "Give three words: a seed from 1 to 1000000, a label as COLUMN=VALUE, "
                           "and a function.")
    return mark(read_ledger(int(answer[0])), answer[1], answer[2])


EXERCISE = Exercise(TASK, "SEED COLUMN=VALUE FUNCTION", check)
