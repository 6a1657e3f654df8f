"""The claims of chapter 12. Each is a function from measurements to a verdict."""

import re
from typing import Any

from labkit import LabError
from labkit.lab import Verdict
from loops import Cost, Kernel, Loop, text_of

CAUSES = {"dcache-miss": "a data cache miss", "branch-miss": "a mispredicted branch",
          "busy-unit": "a busy execution unit", "dependency": "a dependency chain"}
MOST_ON_THE_LOAD = 0.25
LEAST_SPEEDUP = 1.3


def guilty_load(chase: Loop) -> dict[str, Any]:
    """The instruction on the guilty line that has an operand in memory."""
    for each in chase.instructions:
        if each["line"] == chase.guilty_line and re.search(r"[(\[]", text_of(each)):
            return each
    raise LabError(f"no load on line {chase.guilty_line}. Was cyclelab built with -g?")


def samples_skid(chase: Loop) -> Verdict:
    load = guilty_load(chase)
    hottest = max(chase.instructions, key=chase.share)
    return Verdict("samples_skid", "The samples land past the load that caused the wait.",
                   chase.samples > 0 and chase.share(load) < MOST_ON_THE_LOAD,
                   f"Of {chase.samples:,}, `{text_of(load)}` has {chase.share(load):.0%}. The "
                   f"hottest is `{text_of(hottest)}`, with {chase.share(hottest):.0%}.")


def cause_is_found(kernel: Kernel, loop: Loop) -> Verdict:
    reason = loop.reason
    found = (f"It says {reason['kind']} ({reason['source']}) on line {reason['line']}."
             if reason else "It gives no reason.")
    return Verdict(f"{kernel.name}_is_explained",
                   f"In {kernel.name}, --why finds {CAUSES[kernel.kind]} on line "
                   f"{loop.guilty_line}.",
                   bool(reason and (reason["kind"], reason["line"]) == (kernel.kind,
                                                                        loop.guilty_line)), found)


def speedup(costs: tuple[Cost, Cost]) -> float:
    return costs[0].cpu_ns / costs[1].cpu_ns


def fixes_agree(costs: dict[str, tuple[Cost, Cost]]) -> Verdict:
    differing = [name for name, (slow, fixed) in costs.items() if slow.checksum != fixed.checksum]
    return Verdict("fixes_agree", "Each fix computes the same result.", not differing,
                   f"The checksums differ in {', '.join(differing)}." if differing
                   else "The checksums are equal.")


def fixes_are_faster(costs: dict[str, tuple[Cost, Cost]]) -> Verdict:
    figures = ", ".join(f"{name} {speedup(pair):.1f}" for name, pair in costs.items())
    return Verdict("fixes_are_faster", "Each fix takes clearly less CPU time.",
                   all(speedup(pair) >= LEAST_SPEEDUP for pair in costs.values()),
                   f"Times as fast: {figures}.")
