"""cst sample --off-cpu and --wall against a program that times its own waits."""
import time
from pathlib import Path

import pytest

from support import read_folded, read_json


def under(stacks, name):
    return sum(weight for stack, weight in stacks.items() if name in stack)


@pytest.mark.parametrize("mode", ["--off-cpu", "--wall"])
def test_time_goes_where_the_program_measured_it(user, program, mode):
    user.need_perf_event()
    result = user.cst("sample", mode, "--summary", "s.json", "--", program("timed_waits"))
    truth = {name: int(us) for name, us in map(str.split, result.stdout.splitlines())}
    stacks, summary = read_folded(user.dir / "cst.folded"), read_json(user.dir / "s.json")
    assert sum(stacks.values()) == pytest.approx(summary["weight"] / 1000, abs=1)
    assert 0 < summary["estimated_ns"] < summary["weight"]
    assert "time spent waiting" not in result.stderr

    unplaced = sum(weight for stack, weight in stacks.items() if stack[1].startswith("["))
    totals = {row["name"]: row["total"] for row in summary["functions"]}
    for name in ("long_sleep", "take_lock", "often", "seldom", "near_tick"):
        error = (totals[name]["high"] - totals[name]["share"]) / 1.96 * summary["weight"] / 1000
        slack = 5 * error + truth[name] * (0.25 if mode == "--wall" else 0.1)
        assert -slack - unplaced < under(stacks, name) - truth[name] < slack, name
    if mode == "--wall":
        assert truth["life"] <= under(stacks, "timed_waits") and under(stacks, "work")
        life = under(stacks, "timed_waits") - under(stacks, "contend")
        assert life <= summary["duration_ns"] / 1000 + truth["take_lock"] / 2
    else:
        assert all(stack[-1].startswith("[") for stack in stacks if "work" in stack)


def test_threads_that_never_wake_are_booked_for_the_whole_run(user, program):
    user.need_perf_event()
    target = user.start(program("timed_waits"), "forever")
    tasks = Path(f"/proc/{target.pid}/task")
    while [path.read_text().split()[2] for path in tasks.glob("*/stat")] != ["S", "S"]:
        time.sleep(0.01)
    result = user.cst("sample", "--wall", "-p", target.pid, "-d", "500ms", "--summary", "s.json")
    stacks, summary = read_folded(user.dir / "cst.folded"), read_json(user.dir / "s.json")
    for thread in ("timed_waits", "contender"):
        assert under(stacks, thread) == pytest.approx(summary["duration_ns"] / 1000, rel=0.02)
    assert under(stacks, "take_lock") == under(stacks, "contender")
    assert summary["estimated_ns"] == 0 and result.stdout.count("±") == 1
