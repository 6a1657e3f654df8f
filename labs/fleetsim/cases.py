"""What the simulated machines are doing: the true share of each function at each moment."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

Shares = Mapping[str, float]

REGIONS = ("north", "south", "east", "west", "central")

STEADY: Shares = {
    "tls_handshake": 0.21, "json_parse": 0.14, "compress": 0.11, "db_query": 0.09, "route": 0.07,
    "allocate": 0.06, "write_log": 0.04, "checksum": 0.03, "other": 0.25}
NORMAL: Shares = {"verify_signature": 0.40, "json_parse": 0.20, "db_query": 0.15, "other": 0.25}
BURSTING: Shares = {"verify_signature": 0.10, "json_parse": 0.55, "db_query": 0.10, "other": 0.25}


@dataclass(frozen=True)
class Burst:
    """Other shares for a while. Times are seconds from the start of the case."""
    begin: int
    end: int
    shares: Shares
    region: str | None = None  # None for all

    def seconds_within(self, begin: int, end: int, region: str) -> int:
        if self.region not in (None, region):
            return 0
        return max(0, min(end, self.end) - max(begin, self.begin))


@dataclass(frozen=True)
class Case:
    shares: Shares
    seconds: int = 3600
    burst: Burst | None = None


def steady() -> Case:
    return Case(STEADY)


def burst(begin: int = 1200) -> Case:
    """json_parse takes 0.55 for five minutes of an hour, and 0.20 otherwise."""
    return Case(NORMAL, burst=Burst(begin, begin + 300, BURSTING))


def mystery(seed: int) -> Case:
    """In one region, one function gains 12 points for a while: 2.4 points of the whole fleet."""
    dice = random.Random(f"mystery {seed}")
    function = dice.choice([name for name, share in STEADY.items() if share < 0.2])
    rest = (1 - STEADY[function] - 0.12) / (1 - STEADY[function])
    shares = {name: share + 0.12 if name == function else share * rest
              for name, share in STEADY.items()}
    begin = dice.randrange(60, 360)
    return Case(STEADY, 600,
                Burst(begin, begin + dice.randrange(50, 180), shares, dice.choice(REGIONS)))
