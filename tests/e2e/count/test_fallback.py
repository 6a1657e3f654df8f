"""cst count without perf_event, and on a cgroup, against programs whose events are known."""
import os
from pathlib import Path

import pytest

from labkit import machine
from support import read_json, read_jsonl, wait_until

MS = 10 ** 6


def by_name(result):
    return {event["name"]: event for event in result["events"]}


@pytest.fixture
def count(user, program):
    """Counts under a seccomp filter that denies perf_event_open."""
    def run(*arguments, status=0):
        user.run(program("no_perf"), user.bin / "cst", "count", "-o", "out.json", *arguments,
                 status=status)
        return read_json(user.dir / "out.json")
    return run


def test_a_command_is_counted_from_rusage(count, program):
    few, many = (count("--", program("touch_pages"), n, n // 100) for n in (0, 10000))
    events = by_name(many)
    assert events["page-faults"]["value"] - by_name(few)["page-faults"]["value"] == pytest.approx(
        10000, rel=0.01)
    assert events["context-switches"]["value"] >= 90
    assert events["task-clock"]["value"] == many["user_ns"] + many["system_ns"] > 0
    assert {e["source"] for e in events.values() if e["value"]} == {"rusage"}
    assert (events["cpu-migrations"]["status"], events["cpu-migrations"]["value"]) == (
        "denied", None)
    assert any("seccomp" in note for note in many["notes"])


def test_what_only_perf_event_has_is_denied(count, user):
    result = count("-e", "cycles,page-faults:u,alignment-faults", "--", "touch", "ran", status=125)
    assert [(e["status"], e["value"]) for e in result["events"]] == [("denied", None)] * 3
    assert not (user.dir / "ran").exists()


def test_intervals_add_up_to_the_totals(count, program):
    script = f"for i in 1 2 3; do {program('touch_pages')} 3000 100; done"
    result = count("-I", 20, "-e", "task-clock,faults,cs", "--", "sh", "-c", script)
    assert 9000 < by_name(result)["faults"]["value"] < 10000
    for name, total in by_name(result).items():
        assert sum(by_name(i)[name]["value"] or 0 for i in result["intervals"]) == total["value"]


def watch_script(user, script, *options):
    """Counts a shell from before it runs `script` until after, and gives the totals."""
    os.mkfifo(user.dir / "go", 0o666)
    shell = user.start("sh", "-c", script.replace("WAIT", "echo ready; read x < go")
                       + "; echo done; exec sleep 60")
    shell.wait_for_output("ready")
    cst = user.start_cst("count", "-I", 20, "--json", *(options or ["-p", shell.pid]),
                         *(["--source", "fallback"] if not options else []))
    cst.wait_for_output("offset_ns")
    (user.dir / "go").write_text("\n")
    shell.wait_for_output("done")
    cst.press_ctrl_c()
    return read_jsonl(cst.wait().stdout)[-1]


def test_children_count_once_however_short_they_live(user, program):
    pages = program("touch_pages")
    events = by_name(watch_script(
        user, f"{pages} 9000; WAIT; {pages} 2000; {pages} 3000 1000; {program('spinners')} 100"))
    assert 5000 <= events["page-faults"]["value"] < 6200
    assert 270 * MS <= events["task-clock"]["value"] < 500 * MS
    assert events["task-clock"]["source"] == "proc"
    assert events["context-switches"]["status"] == "scaled"


def test_the_past_of_an_earlier_child_is_left_out(user, program):
    script = (f"({program('touch_pages')} 9000; touch touched; exec sleep 60) & "
              "until [ -e touched ]; do sleep 0.01; done; WAIT; kill $!; wait")
    assert by_name(watch_script(user, script))["page-faults"]["value"] < 1000


def test_migrations_are_read_from_proc(user):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2 or not Path("/proc/self/sched").exists():
        pytest.skip("needs two CPUs and /proc/PID/sched")
    hop = (f"import os, time\nfor i in range(100): os.sched_setaffinity(0, [{cpus}[i % 2]])\n"
           "print('hopped', flush=True); time.sleep(60)")
    cst = user.start_cst("count", "--source", "fallback", "-e", "cpu-migrations", "-d", 50,
                         "-I", 10, "-o", "out.jsonl", "--", "/usr/bin/python3", "-c", hop)
    cst.wait_for_output("hopped")
    partial = user.dir / "out.jsonl.partial"
    wait_until(lambda: sum(line["events"][0]["value"] or 0 for line in read_jsonl(
        "".join(partial.read_text().rpartition("\n")[:2]))) >= 99, "the migrations")


@pytest.mark.parametrize("source, clock", [("auto", "perf_event"), ("fallback", "cgroup")])
def test_a_cgroup_is_counted_and_nothing_else(root, cgroup, program, source, clock):
    if source == "auto":
        root.need_perf_event()
    root.start(program("spinners"), 1000)
    script = (f"echo $$ > {cgroup}/cgroup.procs; WAIT; {program('touch_pages')} 5000; "
              f"{program('spinners')} 100")
    stolen_before_ns = machine.stolen_ns()
    events = by_name(watch_script(root, script, "--cgroup", cgroup, "--source", source))
    stolen_ns = machine.stolen_ns() - stolen_before_ns
    assert 5000 <= events["page-faults"]["value"] < 6000
    assert 290 * MS <= events["task-clock"]["value"] < 500 * MS + stolen_ns
    assert (events["task-clock"]["status"], events["task-clock"]["source"]) == ("exact", clock)
