"""Lab 11's exercise. The checker asks the simulator what it did for that seed."""

import re

from fleetsim import cases
from labkit import ROOT
from labkit.commands import spell
from labkit.lab import Exercise, Lab, Mark

TASK = """For a short while, one function of a simulated service took much more CPU time than
usual, in one of five regions. The whole fleet's profile hardly moved. Find the region, the
function, and how many seconds it lasted, to within 20. The seed deals the parts anew: use the one
that you were given, or any from 1 to 1000000. Start a server, which prints its URL:

$ {bin}/cst serve --listen 127.0.0.1:0 --db {directory}/fleet.db

In another terminal, send it the fleet. Then open the URL and ask for the last hour, or use
`cst report --server`. Give each seed that you try a --service of its own. Ctrl-C ends the server.

$ python3 {fleetsim} URL mystery --seed 1"""


def mark(case: cases.Case, region: str, function: str, seconds: int) -> Mark:
    burst = case.burst
    assert burst
    if region not in cases.REGIONS:
        return Mark(False, f"The regions are {', '.join(cases.REGIONS)}.")
    if region != burst.region:
        return Mark(False, f"Nothing changed in {region}. A sum over regions hides a burst as a "
                           "sum over time does, so ask about each region alone.")
    if burst.shares.get(function, 0) <= case.shares.get(function, 0):
        return Mark(False, f"That is the region, but the share of {function} did not rise. Look "
                           "for what changed, and not for what is widest.")
    if abs(seconds - (burst.end - burst.begin)) > 20:
        return Mark(False, f"That is the region and the function, but it did not last {seconds} s. "
                           "Data over two hours old has coarse buckets: if so, send it again.")
    return Mark(True, f"In {region}, {function} rose from {case.shares[function]:.0%} to "
                      f"{burst.shares[function]:.0%} for {burst.end - burst.begin} simulated "
                      "seconds.")


def check(_: Lab, answer: list[str]) -> Mark:
    found = re.fullmatch(r"([1-9][0-9]{0,5}|1000000) (?:region=)?(\S+) (\S+) ([0-9]{1,6}) ?s?",
                         " ".join(answer))
    if not found:
        return Mark(False, "Give four words: a seed from 1 to 1000000, a region, a function, and "
                           "a whole number of seconds.")
    return mark(cases.mystery(int(found[1])), found[2], found[3], int(found[4]))


EXERCISE = Exercise(TASK.replace("{fleetsim}", spell([ROOT / "labs" / "fleetsim"])),
                    "SEED REGION FUNCTION SECONDS", check)
