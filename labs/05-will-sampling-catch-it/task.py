"""The exercise: plan a profile of lab-errands. The checker works from the program's own record."""

import json
import re
from typing import Any

from labkit import commands, program
from labkit.lab import Exercise, Lab, Mark
from odds import chance_all_missed

# Around the 95% that is asked for, to allow for lengths that were read off a histogram.
LOWEST_CHANCE, HIGHEST_CHANCE = 0.90, 0.98

TASK = """lab-errands runs four errands between its jobs. Each is a function, and a span of the same
name. You want to profile one run of it, with as few samples as will do. Begin with a trace:

$ {bin}/cst trace -e cst:span --hist -- {bin}/lab-errands

One errand spends nearly all its time where no rate will see it. Which? The spans alone cannot
prove it. And what is the lowest rate, in Hz, that gives each of the other three a 95% chance of
at least one sample?"""


def chance_of_showing(errand: dict[str, Any], rate_hz: float) -> float:
    return 1 - chance_all_missed(errand["total_ns"] / errand["count"], 1e9 / rate_hz,
                                 errand["count"])


def mark(errands: list[dict[str, Any]], answer: list[str]) -> Mark:
    by_name = {errand["name"]: errand for errand in errands}
    name, rate = answer[0], re.fullmatch(r"(\d[\d,]{0,11}(?:\.\d+)?)(?:hz)?",
                                         "".join(answer[1:]).lower())
    rate_hz = float(rate[1].replace(",", "")) if rate else 0
    if not rate_hz:
        return Mark(False, "Give an errand's name, then a rate in Hz above 0: some_name 250.")
    if name not in by_name:
        return Mark(False, f"There is no errand '{name}'. There are {', '.join(by_name)}.")
    if not by_name[name]["sleeps"]:
        return Mark(False, f"{name} runs on the CPU, so a fast enough rate would catch it. Compare "
                           "the trace with a profile, or try `cst trace --stalls 2ms`.")
    spins = [errand for errand in errands if not errand["sleeps"]]
    hardest = min(spins, key=lambda errand: int(errand["total_ns"]))
    chance = min(chance_of_showing(errand, rate_hz) for errand in spins)
    if chance < LOWEST_CHANCE:
        return Mark(False, f"{name} is the one. But at {rate_hz:g} Hz one of the others shows in "
                           f"only {chance:.0%} of profiles. Work out (1 - duration/period)^k for "
                           "each: the rarest need not be the hardest to catch.")
    if chance > HIGHEST_CHANCE:
        return Mark(False, f"{name} is the one, and {rate_hz:g} Hz would do, but so would less: "
                           f"each errand has over {HIGHEST_CHANCE:.0%}. Set the chance that all k "
                           "are missed to 0.05, and solve for the period.")
    return Mark(True, f"{name} sleeps. The hardest of the others is {hardest['name']}, and "
                      f"{rate_hz:g} Hz catches it in {chance:.0%} of profiles.")


def check(_: Lab, answer: list[str]) -> Mark:
    return mark(json.loads(commands.run([program("errands"), "--truth"])), answer)


EXERCISE = Exercise(TASK, "ERRAND RATE", check)
