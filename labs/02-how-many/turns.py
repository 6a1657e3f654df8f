"""Multiplexing, simulated on real counts.

Page faults are counted in software and never have to take turns. But `cst count -I` gives them in
slices, so we can throw away the slices that a multiplexed counter would have missed, scale the rest
as cst does, and compare with the full count, which a real multiplexed counter never lets you see.
"""

from dataclasses import dataclass

from counts import Counted
from labkit import LabError

TURNS = 4  # as if there were four events for each counter
SHORTEST_TURN_NS = 8_000_000


@dataclass(frozen=True)
class Slice:
    cpu_ns: int
    faults: int


def slices_of(run: Counted) -> list[Slice]:
    """A thread's counters count only while it runs, so turns go by CPU time. On a busy machine it
    takes several intervals to fill one."""
    slices, cpu_ns, faults = [], 0, 0
    for interval in run.document["intervals"]:
        values = {event["name"]: event["value"] or 0 for event in interval["events"]}
        cpu_ns += values["task-clock"]
        faults += values["page-faults"]
        if cpu_ns >= SHORTEST_TURN_NS:
            slices.append(Slice(cpu_ns, faults))
            cpu_ns = faults = 0
    if len(slices) < TURNS:
        raise LabError(f"cst count -I gave {len(slices)} slices, too few to take turns in")
    slices[-1] = Slice(slices[-1].cpu_ns + cpu_ns, slices[-1].faults + faults)
    return slices


def full_count(slices: list[Slice]) -> int:
    return sum(part.faults for part in slices)


def estimate(slices: list[Slice], turn: int) -> float:
    """raw x enabled / running, for the counter that has every fourth slice from `turn` on."""
    seen = slices[turn::TURNS]
    enabled_ns, running_ns = (sum(part.cpu_ns for part in parts) for parts in (slices, seen))
    return full_count(seen) * enabled_ns / running_ns


def errors(slices: list[Slice]) -> list[float]:
    """How far each turn's estimate is from the full count, as a share of it."""
    return [estimate(slices, turn) / full_count(slices) - 1 for turn in range(TURNS)]
