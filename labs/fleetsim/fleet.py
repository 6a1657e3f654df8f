"""Draws the machines' samples, and adds them up into uploads."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .cases import REGIONS, Case, Shares


@dataclass(frozen=True)
class Fleet:
    """Each machine has one busy CPU. Samples are independent, which real ones are not."""
    service: str
    machines: int = 5000
    period_ms: int = 10_000  # between one machine's samples
    senders: int = 5  # each adds up the samples of its part of the machines
    upload_seconds: int = 10
    seed: int = 1

    def machines_of(self, sender: int) -> int:
        return len(range(sender, self.machines, self.senders))


@dataclass(frozen=True)
class Upload:
    labels: dict[str, str]
    begin: int  # seconds from the start of the case
    end: int
    counts: Counter[str]  # samples by function


def draw(dice: random.Random, shares: Shares, samples: int) -> Counter[str]:
    return Counter(dice.choices(list(shares), list(shares.values()), k=samples))


def samples_until(fleet: Fleet, sender: int, second: int) -> int:
    """A sender's machines take turns, evenly spread over the period."""
    return fleet.machines_of(sender) * second * 1000 // fleet.period_ms


def uploads_of(case: Case, fleet: Fleet) -> Iterator[Upload]:
    """In order of time. The same case and fleet give the same samples, whenever they are sent."""
    dice = random.Random(f"{fleet.seed} {fleet.service}")
    for begin in range(0, case.seconds, fleet.upload_seconds):
        end = min(begin + fleet.upload_seconds, case.seconds)
        for sender in range(fleet.senders):
            region = REGIONS[sender % len(REGIONS)]
            samples = samples_until(fleet, sender, end) - samples_until(fleet, sender, begin)
            counts: Counter[str] = Counter()
            if case.burst:
                inside = case.burst.seconds_within(begin, end, region)
                counts += draw(dice, case.burst.shares, round(samples * inside / (end - begin)))
            counts += draw(dice, case.shares, samples - counts.total())
            if counts:
                labels = {"simulated": "true", "host": f"simulated-{sender}", "region": region}
                yield Upload(labels, begin, end, counts)
