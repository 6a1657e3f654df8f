"""The first experiment: thousands of brief events, sampled and traced in one run of lab-blips."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labkit import CST, LabError, files, program
from labkit.lab import Lab
from odds import Point, chance_all_missed, chance_of_hit

RATE_HZ = 1000
# Each kind, its length in microseconds, and how many a quick run has.
PLAN = [("spin", 100, 600), ("spin", 250, 100), ("spin", 500, 100), ("spin", 750, 100),
        ("spin", 1500, 50), ("sleep", 250, 40), ("sleep", 1500, 40), ("sleep", 10000, 20)]
GROUP_SIZES = (1, 2, 5, 10, 20, 30)


@dataclass(frozen=True)
class Blip:
    kind: str
    planned_ns: int
    actual_ns: int
    samples: int


@dataclass(frozen=True)
class BriefRun:
    blips: list[Blip]  # in the order in which they happened
    period_ns: float
    steady: bool  # the kernel's timer ticks evenly; the fallback's does not
    spans: list[tuple[str, int]]  # the trace's name and duration for each

    def by_length(self, kind: str) -> dict[int, list[Blip]]:
        lengths = sorted({blip.planned_ns for blip in self.blips if blip.kind == kind})
        return {length: [blip for blip in self.blips
                         if (blip.kind, blip.planned_ns) == (kind, length)] for length in lengths}

    def hits(self, kind: str) -> list[Point]:
        """How many events of each length got a sample."""
        return [Point(length, sum(blip.samples > 0 for blip in blips), len(blips),
                      chance_of_hit(mean_ns(blips), self.period_ns) if kind == "spin" else 0)
                for length, blips in self.by_length(kind).items()]

    def shortest_spins(self) -> list[Blip]:
        return next(iter(self.by_length("spin").values()))

    def all_missed(self) -> list[Point]:
        """Deals the shortest spins into groups of k, and counts the groups that got no sample."""
        spins, points = self.shortest_spins(), []
        for size in GROUP_SIZES:
            groups = [spins[first:first + size] for first in range(0, len(spins) - size + 1, size)]
            missed = sum(not any(blip.samples for blip in group) for group in groups)
            points.append(Point(size, missed, len(groups),
                                chance_all_missed(mean_ns(spins), self.period_ns, size)))
        return points


def mean_ns(blips: list[Blip]) -> float:
    return sum(blip.actual_ns for blip in blips) / len(blips)


def samples_by_event(profile: files.Folded) -> Counter[int]:
    """Reads each event's number from the calls that spell it."""
    samples: Counter[int] = Counter()
    for stack, weight in profile.stacks.items():
        if "blip_spin" in stack or "blip_sleep" in stack:
            digits = "".join(name[-1] for name in stack if name.startswith("digit_"))
            if len(digits) == 4:
                samples[int(digits)] += weight
    return samples


def read_spans(trace: Path) -> list[dict[str, Any]]:
    return [{"time_ns": event["time_ns"], **event["fields"]} for event in files.read_lines(trace)
            if event["event"] == "cst:span" and event["fields"]["phase"] == "end"
            and event["fields"]["duration_ns"] is not None]


def measure(lab: Lab) -> BriefRun:
    trace, folded, summary = (lab.directory / f"blips.{end}" for end in ("jsonl", "folded", "json"))
    events = [f"{kind}:{length_us}:{count * (1 if lab.quick else 8)}"
              for kind, length_us, count in PLAN]
    output = lab.run(CST, "trace", "-e", "cst:span", "-o", trace, "--",
                     CST, "sample", "-e", "cpu-clock", "-F", RATE_HZ, "-o", folded,
                     "--summary", summary, "--", program("blips"), *events)
    (lab.directory / "blips-truth.json").write_text(output.stdout)
    truth, run = json.loads(output.stdout), files.read_json(summary)
    if not run["samples"]:
        raise LabError(f"no samples were taken. {' '.join(run['notes'])}")
    lab.details["notes"] = run["notes"]
    samples = samples_by_event(files.read_folded(folded))
    steady = run["source"] == "perf_event"
    # The fallback falls behind on a busy machine, so its period is the one that it achieved.
    return BriefRun([Blip(**blip, samples=samples[i]) for i, blip in enumerate(truth["blips"])],
                    1e9 / run["rate_hz"] if steady else truth["cpu_ns"] / run["samples"], steady,
                    [(span["name"], span["duration_ns"]) for span in read_spans(trace)])
