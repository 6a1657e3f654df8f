"""Times are right when cst, the target or both are in a time namespace."""
import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support import read_json, read_jsonl, wait_until

ATTACHED_OFFSET = 40  # in struct cst_log
DAYS_100 = 100 * 86400
# How many seconds the clocks of cst and of the target are ahead. unshare's offsets do not add up.
each_place = pytest.mark.parametrize("of_cst, of_target", [
    (DAYS_100, None), (-20, None), (None, 5000), (None, -1), (-20, 1)])


def ahead(user, seconds):
    if seconds is None:
        return []
    command = ["unshare", "--time", f"--monotonic={seconds}", f"--boottime={seconds}", "--fork"]
    if user.run(*command, "true", status=None).returncode:
        pytest.skip("no time namespaces")
    return command


def check_nap(user, before_ns, of_cst):
    """The switches, the marks and cst's own clock all tell of the same 300 ms."""
    lines, run = read_jsonl(user.dir / "t.jsonl"), read_json(user.dir / "s.json")
    [end] = [line for line in lines
             if line["fields"].get("name") == "nap" and line["fields"].get("duration_ns")]
    stalls = [line for line in lines if line["event"] == "stall" and line["tid"] == end["tid"]
              and line["fields"]["span"] == "nap"]
    begin_ns = end["time_ns"] - end["fields"]["duration_ns"]
    assert stalls and all(abs(stall["time_ns"] - begin_ns) < 200e6 for stall in stalls[:1])
    assert run["start_ns"] < begin_ns < end["time_ns"] - 299e6 < run["end_ns"]
    assert before_ns < run["start_ns"] - (of_cst or 0) * 10**9 < time.monotonic_ns()
    assert not any("Marks were lost" in note for note in run["notes"])


TRACE = ("trace", "-e", "marks", "--stalls", "100ms", "-o", "t.jsonl", "--summary", "s.json")


@each_place
@pytest.mark.parametrize("source", ["perf_event", "fallback"])
def test_stalls_and_marks_agree(root, program, of_cst, of_target, source):
    if source == "perf_event":
        root.need_perf_event()
    before_ns = time.monotonic_ns()
    root.run(*ahead(root, of_cst), root.bin / "cst", *TRACE,
             *(["--source", source] if source == "fallback" else []),
             "--", *ahead(root, of_target), program("clocked"))
    check_nap(root, before_ns, of_cst)


@pytest.mark.parametrize("of_cst, of_target", [(5000, None), (None, 5000), (None, -20)])
def test_a_running_process_on_another_clock(root, program, of_cst, of_target):
    target = root.start(*ahead(root, of_target), program("clocked"), "cue")

    def holders(parent):
        return [pid for pid in parent.members() if Path(f"/proc/{pid}/fd/40").exists()]
    wait_until(lambda: holders(target), "the log of marks")
    [pid] = holders(target)
    before_ns = time.monotonic_ns()
    cst = root.start(*ahead(root, of_cst), root.bin / "cst", *TRACE, "-p", pid)
    with open(f"/proc/{pid}/fd/40", "rb") as log:
        wait_until(lambda: any(os.pread(log.fileno(), 8, ATTACHED_OFFSET)), "cst to read the log")
    (root.dir / "cue").touch()
    cst.wait()
    check_nap(root, before_ns, of_cst)


@each_place
def test_samples_allocations_and_a_request_log_agree(root, program, of_cst, of_target):
    root.run(*ahead(root, of_cst), root.bin / "cst", "sample", "--metric", "memory", "-o", "r.cst",
             "--", *ahead(root, of_target), program("clocked"))
    with closing(sqlite3.connect(f"file:{root.dir}/r.cst?immutable=1", uri=True)) as file:
        [(begin_ns, end_ns)] = file.execute("SELECT begin_ns, begin_ns + duration_ns FROM requests")
        inside = dict(file.execute(
            "SELECT name, sum(weight) FROM samples JOIN streams ON stream = streams.id "
            "WHERE time_ns BETWEEN ? AND ? GROUP BY name", (begin_ns, end_ns)))
    assert inside["allocated"] >= 80 << 20 and inside["cpu"] > 0
    (root.dir / "requests.log").write_text(
        (root.dir / "requests.log").read_text().replace(" 7\n", " 8\n"))
    with closing(sqlite3.connect(root.dir / "r.cst")) as file, file:
        file.execute("DELETE FROM requests")
    root.cst("report", "r.cst", "--request-log", "requests.log", "--where", "request_id=8",
             "-o", "p.folded")
    assert ";main" in (root.dir / "p.folded").read_text()


def test_the_clock_of_a_process_that_comes_after_hundreds_of_others(root):
    root.cst("sample", "-o", "r.cst", "--", "sh", "-c",
             'for i in $(seq 200); do /bin/true; done; "$@"', "sh", *ahead(root, 5000), "sleep", 1)
    with closing(sqlite3.connect(root.dir / "r.cst")) as file:
        assert file.execute("SELECT clock_lead_ns FROM run").fetchone() == (5000 * 10 ** 9,)


def test_perfetto_keeps_nanoseconds_after_100_days(root, program):
    root.run(*ahead(root, DAYS_100), root.bin / "cst", *TRACE, "-o", "t.json", "--",
             program("clocked"))
    trace = json.loads((root.dir / "t.json").read_text())  # as doubles, like an importer
    [nap] = [event for event in trace["traceEvents"] if event["name"] == "nap"]
    end_ns = trace["metadata"]["start_ns"] + round(nap["ts"] * 1000) + round(nap["dur"] * 1000)
    assert end_ns == nap["args"]["time_ns"] and nap["ts"] < 60e6
