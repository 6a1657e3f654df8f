"""Benchmarks: functions named bench_* in tests/bench/bench_*.py, which take the tests' fixtures.

    def bench_start_up(bench, me):
        perf = need_program("perf")
        bench.compare("count -- true", peer_name="perf stat", at_most=0.25,
                      ours=lambda: me.cst("count", "--", "true"),
                      peer=lambda: me.run(perf, "stat", "true"))

A contestant is a function that does one run. It returns the Result of a command, whose wall time
is taken, or a number in `unit`. A shared machine drifts, so contestants take turns, and only the
median of the rounds' ratios is held to a target. Beside it stands its noise: half of its 95%
interval.
"""
import os
import platform
import random
import re
import statistics
from pathlib import Path

from .process import Result


class Median(float):
    """A median that keeps the value of each round."""

    def __new__(cls, rounds):
        median = super().__new__(cls, statistics.median(rounds))
        median.rounds = list(rounds)
        return median


def ratio_and_noise(ours, peer):
    """What drifts is common to a round, so each round gives a ratio. The noise is by the bootstrap;
    either may be None."""
    if not isinstance(ours, Median) or not isinstance(peer, Median) or min(peer.rounds) <= 0:
        return ours / peer if peer else None, None
    ratios = [top / bottom for top, bottom in zip(ours.rounds, peer.rounds, strict=True)]
    if len(ratios) < 3:
        return statistics.median(ratios), None
    draw = random.Random(0)
    low, *_, high = statistics.quantiles(
        (statistics.median(draw.choices(ratios, k=len(ratios))) for _ in range(1000)), n=40)
    return statistics.median(ratios), (high - low) / 2


class Bench:
    def __init__(self, record):
        self._record = record

    def medians(self, *contestants, runs=7, warm_up=True):
        """The median of each contestant. A different one goes first in each round."""
        values = [[] for _ in contestants]
        for round_number in range(-1 if warm_up else 0, runs):
            for turn in range(len(contestants)):
                index = (round_number + turn) % len(contestants)
                value = contestants[index]()
                if round_number >= 0:
                    values[index].append(value.elapsed_s if isinstance(value, Result) else value)
        return [Median(series) for series in values]

    def row(self, what, ours, peer, peer_name="", unit="s", at_most=None, at_least=None,
            noise=None):
        """Adds a row of measured values. at_most and at_least bound ours / peer, or, when peer
        is None, ours itself. The noise of two Medians is worked out; any other is given."""
        ratio, own_noise = ratio_and_noise(ours, peer)
        noise = own_noise if noise is None else noise
        judged = ours if peer is None else ratio
        target, met, close = "", None, False
        for sign, bound in (("<=", at_most), (">=", at_least)):
            if bound is not None:
                target += f"{sign} {_amount(bound, unit) if peer is None else f'{bound:g}'} "
                within = judged is not None and (judged <= bound if sign == "<=" else
                                                 judged >= bound)
                met = within and met is not False
                close |= None not in (judged, noise) and abs(judged - bound) < noise
        self._record((what, _amount(ours, unit), f"{_amount(peer, unit)} {peer_name}".strip(),
                      "-" if ratio is None else f"{ratio:.3f}",
                      "-" if noise is None else f"±{noise:.3f}", target.strip() or "-",
                      {None: "", True: "met", False: "MISSED"}[met] + close * ", within the noise"))

    def compare(self, what, ours, peer, runs=7, warm_up=True, **row_options):
        """Measures two contestants, and adds their row."""
        self.row(what, *self.medians(ours, peer, runs=runs, warm_up=warm_up), **row_options)


def _amount(value, unit):
    if value is None:
        return "-"
    if unit == "s" and abs(value) < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}"


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"
            f"{', virtual' if ' hypervisor' in cpuinfo else ''}; Linux {platform.release()}; "
            f"uid {os.geteuid()}; load {os.getloadavg()[0]:.1f}")


def print_table(rows, write_line):
    table = [("what", "ours", "peer", "ratio", "noise", "target", ""), *rows]
    widths = [max(map(len, column)) for column in zip(*table)]
    write_line(describe_machine())
    for row in table:
        write_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
