"""The statistics of a share, applied to blocks of real samples. A sample is a function's name."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from labkit.margins import standard_error

# Each claim may fail by chance about this often, which keeps the whole lab under 1 in 100,000.
BAD_LUCK = 1e-7


def blocks(samples: Sequence[str], size: int) -> list[Counter[str]]:
    """Each block is a small profile of the same run. Left-over samples are dropped."""
    return [Counter(samples[start:start + size])
            for start in range(0, len(samples) - size + 1, size)]


def errors(samples: Sequence[str], size: int, function: str, truth: float) -> list[float]:
    return [block[function] / size - truth for block in blocks(samples, size)]


def typical(values: Sequence[float]) -> float:
    """The root of the mean square."""
    return math.sqrt(sum(value * value for value in values) / len(values))


def critical(level: float) -> float:
    """The number of standard errors that chance passes, up or down, with this probability."""
    return -NormalDist().inv_cdf(level / 2)


def plausible_ratio(parts: int) -> tuple[float, float]:
    """The range of a typical error from `parts` blocks, as a multiple of the true one. This is
    Wilson and Hilferty's approximation to the chi-squared distribution."""
    width = 2 / (9 * parts)
    reach = critical(BAD_LUCK) * math.sqrt(width)
    return math.pow(max(1 - width - reach, 0), 1.5), math.pow(1 - width + reach, 1.5)


def interval(hits: int, size: int) -> tuple[float, float]:
    """Wilson's 95% interval: the true shares from which hits/size is within 1.96 errors."""
    z = critical(0.05)
    middle = (hits + z * z / 2) / (size + z * z)
    margin = z * math.sqrt(hits * (size - hits) / size + z * z / 4) / (size + z * z)
    return middle - margin, middle + margin


def covers(hits: int, size: int, truth: float) -> bool:
    low, high = interval(hits, size)
    return low <= truth <= high


def binomial(hits: int, tries: int, chance: float) -> float:
    ways = math.lgamma(tries + 1) - math.lgamma(hits + 1) - math.lgamma(tries - hits + 1)
    return math.exp(ways + hits * math.log(chance) + (tries - hits) * math.log1p(-chance))


def plausible_count(hits: int, tries: int, chance: float) -> bool:
    """Whether neither so few nor so many would be very bad luck."""
    odds = [binomial(count, tries, chance) for count in range(tries + 1)]
    return min(sum(odds[:hits + 1]), sum(odds[hits:])) > BAD_LUCK


def alarms(before: Counter[str], after: Counter[str], functions: Sequence[str],
           level: float) -> int:
    """How many functions differ at this level, between two blocks of one size."""
    size = sum(before.values())
    return sum(abs(after[name] - before[name]) / size > critical(level) * math.sqrt(2)
               * standard_error((before[name] + after[name]) / (2 * size), size)
               for name in functions)


def echoes(samples: Sequence[str]) -> float:
    """The share of samples that repeat the one before, beyond what independent ones would."""
    expected = sum((count / len(samples)) ** 2 for count in Counter(samples).values())
    return sum(a == b for a, b in zip(samples, samples[1:])) / len(samples) - expected


def dispersion(runs: Sequence[Sequence[str]], function: str) -> float:
    """The variance of a share between runs, as a multiple of the binomial's."""
    share = sum(run.count(function) for run in runs) / sum(map(len, runs))
    if share in (0, 1):
        return 0
    return sum(((run.count(function) / len(run) - share) / standard_error(share, len(run))) ** 2
               for run in runs) / (len(runs) - 1)
