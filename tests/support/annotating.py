"""`cst annotate` beside `perf annotate`."""
import math
import re
import signal

import pytest

from . import read_json


def watch_with_both(me, perf, function, *command):
    """Samples one run with both, into perf.data and run.cst. Their clocks are independent."""
    me.run(perf, "record", "-q", "--no-bpf-event", "--no-buildid-cache", "-e", "cpu-clock:u",
           "-F", 3001, "-o", "perf.data", "--",
           me.bin / "cst", "sample", "-e", "cpu-clock", "-F", 4000, "--call-graph", "none",
           "-o", "run.cst", "--", *command)
    me.cst("annotate", function, "run.cst", "-o", "ours.json")
    ours = {row["address"]: row["samples"]
            for row in read_json(me.dir / "ours.json")["instructions"]}
    rows = re.findall(r"^ *(\d+) +: +([0-9a-f]+): +\S", perf_annotate(me, perf, function).stdout,
                      re.MULTILINE)
    return ours, {int(address, 16): int(samples) for samples, address in rows}


def perf_annotate(me, perf, function):
    result = me.run(perf, "annotate", "-i", "perf.data", "--stdio", "--show-nr-samples", function,
                    env={"HOME": str(me.dir)}, status=None)
    if result.returncode == -signal.SIGSEGV:
        pytest.skip("perf annotate crashed, as Debian 13's sometimes does")
    assert result.returncode == 0, result
    return result


def largest_difference(ours, theirs):
    """Between the two shares of any instruction, in standard errors."""
    totals = sum(ours.values()), sum(theirs.values())
    largest = 0.0
    for address in {*ours, *theirs}:
        counts = ours.get(address, 0), theirs.get(address, 0)
        pooled = sum(counts) / sum(totals)
        if 0 < pooled < 1:
            error = math.sqrt(pooled * (1 - pooled) * (1 / totals[0] + 1 / totals[1]))
            largest = max(largest, abs(counts[0] / totals[0] - counts[1] / totals[1]) / error)
    return largest
