"""What this user may measure here, as `cst doctor` finds by trying."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import CST, commands


@dataclass(frozen=True)
class Machine:
    checks: dict[str, dict[str, Any]]

    def works(self, check: str) -> bool:
        """`check` is a key under "checks" in `cst doctor --json`."""
        return bool(self.checks[check]["works"])

    def why_not(self, check: str) -> str:
        return str(self.checks[check]["cause"])

    @property
    def perf_event(self) -> bool:
        return self.works("perf_event")

    @property
    def pmu(self) -> bool:
        return self.works("hardware_counters")

    @property
    def tracepoints(self) -> bool:
        return self.works("tracepoints")

    @property
    def kernel_mode(self) -> bool:
        return self.works("kernel_mode")


@functools.cache
def this_machine() -> Machine:
    return Machine(json.loads(commands.run([CST, "doctor", "--json"]))["checks"])


def stolen_ns() -> int:
    """For how long a virtual machine's host has taken its CPUs away so far: the steal time.
    perf_event's clocks count that time, and a program's own CPU clock does not."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")
