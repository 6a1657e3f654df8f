"""Lab 1 at full length reaches the same conclusions on a machine with no idle CPU."""
import os
import sys

from support import read_json

RUNS = 20


def test_every_run_reaches_the_same_conclusions(ordinary, figure):
    ordinary.start(ordinary.cyclelab, "compute", "--duration=30m", "--quiet",
                   f"--threads={len(os.sched_getaffinity(0))}")
    different = []
    for run in range(RUNS):
        ordinary.run(sys.executable, ordinary.tree / "labs/01-count-sample-trace/lab1.py",
                     "--out", "results", status=None, timeout=90)
        results = read_json(ordinary.dir / "results/results.json")
        if failed := [verdict for verdict in results["verdicts"] if not verdict["holds"]]:
            different.append((run, failed))
        assert len(results["verdicts"]) == 11
    figure("runs that agreed, beside a hog on each CPU", f"{RUNS - len(different)} of {RUNS}")
    assert not different
