"""How far a measurement may stray before it contradicts a claim.

Five standard errors are passed by chance less than once in a million tries, so a class of students
never sees a false contradiction.
"""

import math

STANDARD_ERRORS = 5


def standard_error(share: float, samples: int) -> float:
    return math.sqrt(max(share * (1 - share), 0) / max(samples, 1))


def share_agrees(measured: float, true: float, samples: int, at_least: float = 0.03) -> bool:
    """`at_least` allows for what the workload's own record cannot place exactly."""
    return samples > 0 and abs(measured - true) <= max(
        at_least, STANDARD_ERRORS * standard_error(true, samples))
