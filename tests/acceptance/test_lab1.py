"""Lab 1 at full length: the same conclusions for everyone, also on a machine with no idle CPU."""
import os
import sys

import pytest
from support import read_json


@pytest.mark.parametrize("hogs_per_cpu", [0, 2])
def test_lab_1_agrees_with_its_chapter(user, figure, hogs_per_cpu):
    user.need_perf_event()
    if hogs_per_cpu:
        threads = hogs_per_cpu * len(os.sched_getaffinity(0))
        user.start(user.cyclelab, "compute", "--duration=2m", f"--threads={threads}", "--quiet")
    result = user.run(sys.executable, user.tree / "labs/01-count-sample-trace/lab1.py",
                      "--out", "results")
    results = read_json(user.dir / "results/results.json")
    assert all(results["conclusions"].values())
    assert results["winners"] == {"cpu": ["sample"], "wait": ["trace"], "fix": ["count"]}
    figure("lab 1, without the build", f"{result.elapsed_s:.1f} s")
