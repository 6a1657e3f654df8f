"""What the tests of `cst agent` share."""
import math

from .fleet import OFFLINE
from .formats import read_json


def run_agent(user, *arguments, prefix=(), **options):
    """Runs it to its end. Gives its summary, whose sum has been checked, and its Result."""
    result = user.run(*prefix, user.bin / "cst", "agent", "--summary", "summary.json", *arguments,
                      env=OFFLINE, **options)
    totals = read_json(user.dir / "summary.json")
    assert totals["samples"] + totals["earlier"] == \
        totals["stored"] + totals["dropped"] + totals["waiting"]
    return totals, result


def allowed_error(samples, windows=math.inf):
    """Five standard errors of a total, as a fraction of it, if both were Poisson counts."""
    return 5 * math.sqrt(1 / samples + 1 / windows)


def weight_in(folded, function):
    return sum(weight for stack, weight in folded.items() if function in stack.split(";"))
