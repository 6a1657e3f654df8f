"""One night's run of the shop's job: its profile, beside the job's own record of what it did."""

from dataclasses import dataclass
from typing import TypedDict

from labkit import margins
from labkit.files import Folded

LEAF = "checksum"
INLINED = "apply_discount"

CallPath = tuple[str, ...]  # from main down


class Step(TypedDict):
    """As nightly.c writes it. Times are CPU time."""
    name: str
    calls: int
    start_ns: int
    self_ns: int
    checksum_ns: int
    discount_ns: int


def share_under(profile: Folded, *path: str) -> float:
    """The share of the stacks in which each of these functions directly calls the next."""
    return sum(weight for stack, weight in profile.stacks.items()
               if any(stack[at:at + len(path)] == path for at in range(1, len(stack)))
               ) / max(profile.total, 1)


@dataclass(frozen=True)
class Night:
    profile: Folded
    steps: list[Step]

    def share(self, *path: str) -> float:
        return share_under(self.profile, *path)

    def self_share(self, function: str) -> float:
        return self.profile.leaves()[function] / max(self.profile.total, 1)

    def agrees(self, measured: float, true: float) -> bool:
        return margins.share_agrees(measured, true, self.profile.total)

    def true_self(self) -> dict[CallPath, float]:
        """What an endless profile would hold: the self share of each path."""
        spent_ns: dict[CallPath, int] = {}
        for step in self.steps:
            path: CallPath = ("main", step["name"])
            spent_ns |= {path: step["self_ns"], (*path, LEAF): step["checksum_ns"],
                         (*path, INLINED): step["discount_ns"]}
        return {path: ns / sum(spent_ns.values()) for path, ns in spent_ns.items() if ns}

    def true_self_share(self, function: str) -> float:
        return sum(share for path, share in self.true_self().items() if path[-1] == function)

    def true_tree(self) -> dict[CallPath, float]:
        """The total share of each path."""
        selves = self.true_self()
        return {path: sum(share for below, share in selves.items() if below[:len(path)] == path)
                for path in selves}

    def order(self) -> list[str]:
        """The steps as they really ran."""
        return [step["name"] for step in sorted(self.steps, key=lambda step: step["start_ns"])]

    def calls(self) -> dict[str, int]:
        return {step["name"]: step["calls"] for step in self.steps}

    def culprit(self) -> str:
        return max(self.order(), key=lambda step: self.share(step, LEAF))

    def true_culprit(self) -> str:
        return max(self.steps, key=lambda step: step["checksum_ns"])["name"]
