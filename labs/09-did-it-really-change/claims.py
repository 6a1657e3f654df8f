"""What chapter 9 claims, each as a test of the measurements.

A test at 1% errs once in a hundred runs, so no claim here is that cst diff stays silent. Each is
about a rate of errors, or about a change that is far beyond chance.
"""

import math
from typing import Any

import chance
from labkit.lab import Verdict
from labkit.margins import standard_error
from runs import Run

WATCHED = "chop"
SIZES = (4, 16, 64, 256)
INTERVAL_SIZE = 50
PAIR_SIZE = 150
DIFFER = ("runs_differ_beyond_binomial",
          "With luck of their own, identical runs differ by more than sampling explains.")
SHIFT = ("diff_finds_shift", "Repeated runs find a real shift, and its size.")
TOTAL = ("total_moves_shares_stay", "An even slowdown moves the total, and leaves the shares.")


def typical_errors(run: Run) -> dict[int, float]:
    truth = run.true_share(WATCHED)
    return {size: chance.typical(chance.errors(run.samples, size, WATCHED, truth))
            for size in SIZES}


def error_falls(run: Run) -> Verdict:
    measured, holds = typical_errors(run), True
    for size, error in measured.items():
        low, high = chance.plausible_ratio(len(run.samples) // size)
        holds &= low <= error / standard_error(run.true_share(WATCHED), size) <= high
    return Verdict("error_falls_as_root", "Four times the samples halve the error.", holds,
                   ", ".join(f"{100 * error:.1f} points at {size}"
                             for size, error in measured.items()) + " samples.")


def covered(run: Run) -> list[bool]:
    return [chance.covers(block[WATCHED], INTERVAL_SIZE, run.true_share(WATCHED))
            for block in chance.blocks(run.samples, INTERVAL_SIZE)]


def intervals_cover(run: Run) -> Verdict:
    """Counts are whole numbers, so the exact coverage is near 95% and not equal to it."""
    truth, outcomes = run.true_share(WATCHED), covered(run)
    exact = sum(chance.binomial(hits, INTERVAL_SIZE, truth) for hits in range(INTERVAL_SIZE + 1)
                if chance.covers(hits, INTERVAL_SIZE, truth))
    return Verdict("intervals_cover", "About 95% of the 95% intervals hold the truth.",
                   chance.plausible_count(sum(outcomes), len(outcomes), exact),
                   f"{sum(outcomes)} of {len(outcomes)} did.")


def false_alarms(run: Run, level: float) -> list[int]:
    """For each pair of blocks. They are of one run, so every alarm is false."""
    parts = chance.blocks(run.samples, PAIR_SIZE)
    return [chance.alarms(before, after, list(run.calls), level)
            for before, after in zip(parts[::2], parts[1::2])]


def many_tests_alarm(run: Run) -> Verdict:
    alarms = false_alarms(run, 0.05)
    return Verdict("many_tests_raise_alarms", "Testing every function at 5% finds false changes.",
                   any(alarms), f"{sum(map(bool, alarms))} of {len(alarms)} comparisons of the "
                   f"run with itself found one or more.")


def shared_level_is_quiet(run: Run) -> Verdict:
    alarms = false_alarms(run, 0.01 / len(run.calls))
    raised = sum(map(bool, alarms))
    return Verdict("shared_level_is_quiet", "Sharing 1% among the functions makes them rare.",
                   chance.plausible_count(raised, len(alarms), 0.01),
                   f"{raised} of the same {len(alarms)} found one.")


def runs_differ(runs: list[Run]) -> Verdict:
    shares = [run.share(WATCHED) for run in runs]
    ratio = chance.dispersion([run.samples for run in runs], WATCHED)
    return Verdict(*DIFFER, ratio > 1.5, f"{WATCHED} had {min(shares):.0%} to {max(shares):.0%}: "
                   f"{ratio:.0f} times the binomial variance.")


def mean_share(runs: list[Run], function: str) -> float:
    return sum(run.true_share(function) for run in runs) / len(runs)


def change_of(result: Any, function: str) -> Any:
    unseen = {"before": 0, "after": 0, "significant": False}
    return next((each for each in result["functions"] if each["name"] == function), unseen)


def agrees(result: Any, function: str, before: list[Run], after: list[Run]) -> bool:
    """Within chance, and 2 points for the time outside the jobs, which cst diff counts too."""
    change, old, new = change_of(result, function), *(mean_share(side, function)
                                                      for side in (before, after))
    error = math.hypot(standard_error(old, result["before"]["samples"]),
                       standard_error(new, result["after"]["samples"]))
    return bool(abs(change["after"] - change["before"] - (new - old))
                <= 0.02 + chance.critical(chance.BAD_LUCK) * error)


def finds_shift(result: Any, before: list[Run], after: list[Run]) -> Verdict:
    change = change_of(result, "stir")
    return Verdict(*SHIFT, change["significant"] and agrees(result, "stir", before, after),
                   f"stir went from {change['before']:.1%} to {change['after']:.1%}; in truth, "
                   f"from {mean_share(before, 'stir'):.1%} to {mean_share(after, 'stir'):.1%}.")


def growth(result: Any) -> float:
    return float(result["total"]["after"] / result["total"]["before"] - 1)


def total_moves(result: Any, before: list[Run], after: list[Run]) -> Verdict:
    changes = [change_of(result, name) for name in before[0].calls]
    most = max(abs(change["after"] - change["before"]) for change in changes)
    stay = all(agrees(result, name, before, after) for name in before[0].calls)
    return Verdict(*TOTAL, result["total"]["significant"] and growth(result) > 0 and stay,
                   f"The total changed by {growth(result):+.0%}, and no job's share by more than "
                   f"{100 * most:.1f} points.")
