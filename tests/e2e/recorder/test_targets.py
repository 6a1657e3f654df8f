"""Cgroups and large processes. The whole machine (-a) is tested in the guest."""
import os
import resource
from pathlib import Path

import pytest

from labkit import machine
from support import read_folded, read_json, read_jsonl, share_of, wait_until


@pytest.fixture
def group(root):
    root.need_perf_event()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    directories = [Path(mount[1], f"cst-test-{os.getpid()}") for mount in mounts
                   if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    if not directories:
        pytest.skip("no cgroup2 hierarchy is mounted writable")
    directories[0].mkdir()
    yield directories[0]
    for pid in (directories[0] / "cgroup.procs").read_text().split():
        os.kill(int(pid), 9)
    wait_until(lambda: "populated 0" in (directories[0] / "cgroup.events").read_text())
    directories[0].rmdir()


def start_in(who, group, *argv):
    process = who.start(*argv)
    process.wait_for_output("ready")
    (group / "cgroup.procs").write_text(str(process.pid))
    return process


def test_a_cgroup_is_sampled_without_its_neighbours(root, group, program):
    start_in(root, group, program("crowd"), 2)
    root.start(program("waiters"), 60000)
    root.cst("sample", "--cgroup", group.name, "-d", "500ms")
    stacks = read_folded(root.dir / "cst.folded")
    assert share_of(stacks, "the_busy_one") > 0.95 and {stack[0] for stack in stacks} == {"crowd"}


def test_a_process_that_joins_later_is_named(root, group, program):
    outsider = root.start(program("crowd"), 0)
    outsider.wait_for_output("ready")
    root.cst("sample", "--cgroup", group, "--", "sh", "-c", 'echo $1 >"$0"; sleep 0.4',
             group / "cgroup.procs", outsider.pid)
    assert share_of(read_folded(root.dir / "cst.folded"), "the_busy_one") > 0.95


def test_a_cgroup_is_counted_traced_and_triaged(root, group, program):
    stuck = start_in(root, group, program("waiters"), "stuck")
    start_in(root, group, program("crowd"), 0)
    target = ("--cgroup", group, "-d", "400ms")
    stolen_before_ns = machine.stolen_ns()
    root.cst("count", "-e", "task-clock", "-o", "c.json", *target)
    stolen_ns = machine.stolen_ns() - stolen_before_ns
    counts = read_json(root.dir / "c.json")
    used_ns = counts["user_ns"] + counts["system_ns"]
    assert 0.7 * used_ns < counts["events"][0]["value"] < 1.3 * used_ns + stolen_ns
    root.cst("trace", "--stalls", "300ms", "-o", "t.jsonl", *target)
    assert [line["tid"] for line in read_jsonl(root.dir / "t.jsonl")
            if "take_lock" in (line["stack"] or [])] == [stuck.pid]
    root.cst("triage", "-o", "t.json", *target)
    assert read_json(root.dir / "t.json")["findings"][0]["function"] == "take_lock"


def test_bad_wide_targets_are_explained(me):
    assert "no cgroup 'absent'" in me.cst("count", "--cgroup", "absent", status=125).stderr
    assert "only one of" in me.cst("count", "--cgroup", "x", "-p", 1, status=2).stderr


def test_thousands_of_threads_fit_or_the_arithmetic_is_shown(user, program):
    user.need_perf_event()
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2100 * 2 * os.cpu_count():
        pytest.skip("the hard limit on descriptors is too low for 2,000 threads")
    target = user.start(program("crowd"), 2000)
    target.wait_for_output("ready")
    # Copies of stacks could fill the ring while cst, on a busy machine, names 2,000 threads.
    sample = (user.bin / "cst", "sample", "--call-graph", "fp", "-p", target.pid, "-d", "300ms")
    user.run("sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", *sample)
    assert share_of(read_folded(user.dir / "cst.folded"), "the_busy_one") > 0.95
    refused = user.run("sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", *sample, status=125)
    assert "2,001 threads" in refused.stderr and "1,024" in refused.stderr
    assert target.running()


def test_rings_shrink_to_what_may_be_locked(ordinary, program):
    ordinary.need_perf_event()
    ordinary.run("sh", "-c", 'ulimit -l 0; exec "$@"', "sh", ordinary.bin / "cst", "triage", "-o",
                 "t.json", "--", program("waiters"), "chain")
    assert read_json(ordinary.dir / "t.json")["findings"][0]["function"] == "take_lock"
