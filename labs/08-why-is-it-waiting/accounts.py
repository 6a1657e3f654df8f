"""Turns profiles and stalls into accounts of where a thread's time went, and who held it up."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from labkit.files import Folded

STATES = ("running", "runnable", "asleep", "unknown")
Stall = dict[str, Any]


def state_of(stack: tuple[str, ...]) -> str:
    """A folded file has no column for the state. The shop's server works only in price_order."""
    if stack[-1].startswith(("[waiting for a CPU", "[throttled")):
        return "runnable"
    if stack[-1] == "[lost]":
        return "unknown"
    if stack[-1].startswith("[running") or "price_order" in stack:
        return "running"
    return "asleep" if "record_sale" in stack or stack[-1].startswith("[") else "running"


@dataclass(frozen=True)
class Run:
    """One run of the shop under `cst sample`. The profile is in microseconds."""
    profile: Folded
    truth: dict[str, int]
    held_up: bool = False  # cst said that it missed part of the run

    def threads_ms(self) -> dict[str, float]:
        """Longest first."""
        totals: Counter[str] = Counter()
        for stack, weight in self.profile.stacks.items():
            totals[stack[0]] += weight
        return {thread: weight / 1e3 for thread, weight in totals.most_common()}

    def server_ms(self) -> dict[str, float]:
        return {state: sum(weight for stack, weight in self.profile.stacks.items()
                           if stack[0] == "server" and state_of(stack) == state) / 1e3
                for state in STATES}

    def true_ms(self) -> dict[str, float]:
        """The server reads its CPU clock and times its lock. It was runnable for the rest."""
        running, asleep = self.truth["running_ns"] / 1e6, self.truth["lock_ns"] / 1e6
        return {"running": running, "runnable": max(0, self.elapsed_ms - running - asleep),
                "asleep": asleep, "unknown": 0}

    @property
    def elapsed_ms(self) -> float:
        return self.truth["elapsed_ns"] / 1e6

    @property
    def rate(self) -> float:
        return self.truth["requests"] / self.elapsed_ms * 1e3

    def share(self, state: str) -> float:
        return self.server_ms()[state] / self.elapsed_ms

    def true_share(self, state: str) -> float:
        return self.true_ms()[state] / self.elapsed_ms


def of_server(stalls: list[Stall]) -> list[Stall]:
    """Its sleeps: on a busy machine it may also stall waiting for a CPU."""
    return [stall for stall in stalls
            if stall["comm"] == "server" and stall["fields"]["state"] == "blocked"]


def chain(stall: Stall) -> list[Stall]:
    """The threads behind a stall, nearest first: its wakers, or else the holder of its lock."""
    links = []
    link = stall["waker"] or stall["holder"]
    while link:
        links.append(link)
        link = link["waker"] if "waker" in link else None
    return links


def waited_in(link: Stall) -> list[str]:
    """The stack of that thread's own long wait; empty if it was not seen."""
    return list((link["waited"] or {}).get("stack") or [])
