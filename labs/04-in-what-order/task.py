"""The exercise: one parcel takes its steps out of order. The checker traces the program itself."""

import json
from collections import Counter, defaultdict

from labkit import CST, LabError, commands, program
from labkit.lab import Exercise, Lab, Mark

TASK = """A warehouse ships 300 parcels. Each is a request, and takes the same five steps, which are
marks. Every count is right, yet one parcel took a step too early. Which parcel, and which step?
You need no root. Begin here, and then find a filter:

$ {bin}/cst trace -e cst:mark -o {directory}/parcels.txt -- {bin}/lab-parcels"""

Routes = dict[str, list[str]]  # each parcel's steps


def trace_routes() -> Routes:
    text = commands.run([CST, "trace", "-e", "cst:mark", "--filter", '!(name ~ "poll*")',
                         "--json", "-o", "-", "--", program("parcels")])
    routes: Routes = defaultdict(list)
    for line in (json.loads(line) for line in text.splitlines() if line.startswith("{")):
        if line["event"] == "lost":
            raise LabError("the checker's own trace lost marks, so it cannot judge. Try again.")
        routes[line["fields"]["request"]].append(line["fields"]["name"])
    return routes


def judge(routes: Routes, answer: list[str]) -> Mark:
    if len(answer) != 2 or not answer[0].isdecimal():
        return Mark(False, "Give the parcel's number and then the step's name, as in '12 pack'.")
    parcel, step = answer[0].lstrip("0"), answer[1].lower()
    usual = list(Counter(tuple(route) for route in routes.values()).most_common(1)[0][0])
    if parcel not in routes:
        return Mark(False, f"There is no parcel {answer[0]}. A mark's request is its parcel.")
    if step not in usual:
        return Mark(False, f"'{step}' is not a step. The steps are {', '.join(sorted(usual))}.")
    route = routes[parcel]
    if route == usual:
        return Mark(False, f"Parcel {parcel} went {', '.join(route)}, as most do. Parcels overlap, "
                           "so neighbouring lines may be of different ones. Group the steps by "
                           "request, and look for the sequence that occurs once.")
    if route.index(step) >= usual.index(step):
        return Mark(False, f"That is the parcel, but its '{step}' did not come early. Set its "
                           "steps beside another parcel's.")
    return Mark(True, f"Parcel {parcel} went {', '.join(route)}, and the others "
                      f"{', '.join(usual)}. No count of steps could have shown that.")


def check(lab: Lab, answer: list[str]) -> Mark:
    return judge(trace_routes(), answer)


EXERCISE = Exercise(TASK, "PARCEL STEP", check)
