"""How far a measurement may stray before it contradicts a claim.

Five standard errors are passed by chance less than once in a million tries, so a class of students
never sees a false contradiction.
"""

import math

STANDARD_ERRORS = 5
AS_UNLIKELY = 3e-7  # the chance of straying that far to one side


def standard_error(share: float, samples: int) -> float:
    return math.sqrt(max(share * (1 - share), 0) / max(samples, 1))


def chance_of_at_least(hits: int, samples: int, chance: float) -> float:
    """The binomial tail, for a count above the expected one; its terms then fall quickly."""
    return sum(math.exp(math.lgamma(samples + 1) - math.lgamma(k + 1) - math.lgamma(samples - k + 1)
                        + k * math.log(chance) + (samples - k) * math.log1p(-chance))
               for k in range(hits, min(samples, hits + 200) + 1))


def share_agrees(measured: float, true: float, samples: int, at_least: float = 0.03) -> bool:
    """`at_least` allows for what the workload's own record cannot place exactly."""
    if samples <= 0:
        return False
    if abs(measured - true) <= max(at_least, STANDARD_ERRORS * standard_error(true, samples)):
        return True
    # Standard errors assume many hits. Something rare strays upwards much more often than they say.
    if measured < true:
        measured, true = 1 - measured, 1 - true
    return (0 < true < 0.5 and true * samples < 100
            and chance_of_at_least(round(measured * samples), samples, true) > AS_UNLIKELY)
