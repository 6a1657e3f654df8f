"""The exercise: what one order costs, once start-up and warm-up are taken away."""

import json
import math

from labkit import CST, commands, program
from labkit.lab import Exercise, Lab, Mark

TASK = """This starts a shop's server, handles 100 orders and exits:

$ {bin}/lab-orders 100

In production it will run for weeks. How many page faults will each order cost then? Find out with
`cst count`. Before you divide, ask what else is in the total."""
LONG_RUN = 1000


def faults_in(orders: int) -> int:
    output = commands.capture([CST, "count", "--json", "-e", "page-faults", "--",
                               program("orders"), orders])
    return int(json.loads(output.stderr)["events"][0]["value"])


def judge(answer: float, lasting: float, early: float) -> Mark:
    """`lasting` is the cost of a late order, and `early` that of one of the first."""
    if abs(answer - lasting) <= 0.25:
        return Mark(True, f"Orders {LONG_RUN + 1:,} to {2 * LONG_RUN:,} took {lasting:.2f} faults "
                          f"each. The first took {early:.0f} each, on top of start-up; the "
                          f"difference of two long runs leaves both out.")
    if abs(answer - early) <= 0.25:
        return Mark(False, "You have taken start-up away, and that is what the first orders cost. "
                           "Do later orders cost the same?")
    if answer > lasting:
        return Mark(False, "That is too many: it includes faults that happen only once. Count runs "
                           "of several lengths. What does one more order add?")
    return Mark(False, "That is too few. Divide the extra faults of a longer run by its extra "
                       "orders, and not by all of them.")


def check(_: Lab, answer: list[str]) -> Mark:
    try:
        [number] = map(float, answer)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        return Mark(False, "Give one number, such as 3 or 4.5: the page faults of one order.")
    return judge(number, (faults_in(2 * LONG_RUN) - faults_in(LONG_RUN)) / LONG_RUN,
                 (faults_in(100) - faults_in(0)) / 100)


EXERCISE = Exercise(TASK, "NUMBER", check)
