"""What every reader takes, gives and raises."""
from __future__ import annotations

from collections import defaultdict
from typing import Iterable, NamedTuple


class Options(NamedTuple):
    pid: bool
    tid: bool
    kernel: bool
    jit: bool
    addrs: bool
    samples: bool
    event: bytes


class InputError(Exception):
    @classmethod
    def at(cls, number: int, line: bytes, problem: str) -> InputError:
        return cls(f"line {number}: {problem}: {line.strip()[:100].decode(errors='replace')!r}")


class Profile:
    """The weight of each folded stack, and what the user should know about them."""

    def __init__(self) -> None:
        self.weights: defaultdict[bytes, int] = defaultdict(int)
        self.notes: list[str] = []
        self.unit: dict[str, str] = {}  # the fields of the header, unless the weights are samples

    def add(self, root_first: Iterable[bytes], weight: int) -> None:
        self.weights[b";".join(root_first) or b"[no stack]"] += weight


def listing(names: Iterable[bytes]) -> str:
    return b", ".join(names).decode(errors="replace")
