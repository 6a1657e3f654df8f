"""The exercise: which of three releases really changed, when every run has its own luck."""

import json

from labkit import commands, program
from labkit.lab import Exercise, Lab, Mark

TASK = """The kitchen's release 0 is in production, and releases 1, 2 and 3 are candidates:

$ {bin}/lab-kitchen --release=0

Profile one run of each, and they all seem to have changed. Only one has: one of its functions does
more work. Find the release and the function, with directories of repeated runs and `cst diff`."""
RELEASES = ("1", "2", "3")
LUCKY = ("chop", "stir")


def tickets_of(lab: Lab, release: str) -> dict[str, int]:
    truth = lab.exercise_directory / "checked.json"
    commands.run([program("kitchen"), "--ms=0", f"--release={release}", f"--output={truth}"])
    jobs = json.loads(truth.read_text())["jobs"]
    truth.unlink()
    return {name: job["tickets"] for name, job in jobs.items()}


def judge(function: str, old: dict[str, int], new: dict[str, int]) -> Mark:
    grown = [name for name in old if name not in LUCKY and new[name] > old[name]]
    if function not in old:
        return Mark(False, f"'{function}' is none of the kitchen's jobs. Name one with self time.")
    if function in LUCKY:
        return Mark(False, f"{function} differs between any two runs. Compare release 0 with "
                           f"itself to see that, and then use five or more runs a side.")
    if not grown:
        return Mark(False, "That release does the same work as release 0. Was the change marked "
                           "significant, and does it come back in fresh runs?")
    if function not in grown:
        return Mark(False, f"That release did change, but {function} does no more work in it. "
                           f"When one share grows, all the others fall.")
    before, after = (side[function] / sum(side.values()) for side in (old, new))
    return Mark(True, f"{function} went from {before:.1%} to {after:.1%} of the time. chop and "
                      f"stir often move further than that, and by luck alone.")


def check(lab: Lab, answer: list[str]) -> Mark:
    if len(answer) != 2 or answer[0] not in RELEASES:
        return Mark(False, "Give a release from 1 to 3 and a function, such as: 1 chop")
    return judge(answer[1], tickets_of(lab, "0"), tickets_of(lab, answer[0]))


EXERCISE = Exercise(TASK, "RELEASE FUNCTION", check)
