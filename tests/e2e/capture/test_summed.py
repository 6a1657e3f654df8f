"""A program that switches very often: its waits are summed, and the result says so."""
import os
import sqlite3
from contextlib import closing

import pytest

from support import need_program, read_folded, read_json


def watch(user, program, *tool):
    """Gives the recording's version and total of waiting, a report on it, and the run."""
    user.need_perf_event()
    result = user.cst(*tool, "-o", "run.cst", "--", program("ping_pong"), 20000, 1)
    with closing(sqlite3.connect(user.dir / "run.cst")) as db:
        version, = db.execute("PRAGMA user_version").fetchone()
        waited_ns, overlaps = db.execute(
            "WITH each(thread, begin_ns, end_ns, waited_ns) AS ("
            " SELECT thread, time_ns, time_ns + duration_ns, duration_ns FROM waits UNION ALL"
            " SELECT thread, time_ns, time_ns + duration_ns, asleep_ns + runnable_ns"
            " FROM wait_sums) "
            "SELECT sum(waited_ns), sum(begin_ns < previous_ns) FROM (SELECT *, lag(end_ns) OVER"
            " (PARTITION BY thread ORDER BY begin_ns, end_ns) AS previous_ns FROM each)").fetchone()
    assert overlaps == 0
    report = read_json(user.cst("report", "run.cst", "--metric", "wait", "--json").stdout)
    return version, waited_ns, report, result


@pytest.mark.parametrize("tool", ["sample", "triage"])
def test_summed_waits_are_reported_whole_and_with_a_note(ordinary, program, tool):
    version, waited_ns, report, result = watch(ordinary, program, tool)
    assert (version == 2) == ("Summed:" in result.stderr)
    if version == 1:
        pytest.skip("the machine is too busy for the program to switch often")
    assert report["weight"] == waited_ns
    assert any(note.startswith("Summed:") for note in report["notes"])


@pytest.mark.parametrize("tool", ["sample", "triage"])
def test_exact_keeps_every_wait(ordinary, program, tool):
    version, _, _, result = watch(ordinary, program, tool, "--exact")
    assert version == 1 and "Summed:" not in result.stderr


def test_a_wait_for_a_cpu_opens_no_event_on_the_thread(ordinary, program):
    """That would make each later switch twice as dear: see recorder/offcpu/one_shots.c."""
    ordinary.need_perf_event()
    ordinary.run(need_program("strace"), "-o", "calls", "-e", "trace=ioctl",
                 ordinary.bin / "cst", "sample", "-o", "run.cst", "--",
                 "taskset", "-c", min(os.sched_getaffinity(0)), program("varied_load"),
                 "threads", 20, 1000)
    calls = (ordinary.dir / "calls").read_text()
    assert "PERF_EVENT_IOC_SET_OUTPUT" in calls and "PERF_EVENT_IOC_REFRESH" not in calls
    ordinary.cst("report", "run.cst", "--metric", "wait", "-o", "w.folded")
    assert any(stack[-1] == "[waiting for a CPU]" and "three" in stack
               for stack in read_folded(ordinary.dir / "w.folded"))
