"""cst trace on the kernel's tracepoints: exact counts, order, fields and losses."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import read_json, read_jsonl, wait_until

GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture
def tracer(me):
    me.need_tracepoints()
    return me


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def test_every_call_is_one_line(tracer, program):
    tracer.cst("trace", "-e", GETPPID, "-e", "sys_enter_getpp*", "-o", "t.jsonl", "-o", "t.txt",
               "--summary", "s.json", "--", program("getppid"), 100_000)
    lines, summary = read_jsonl(tracer.dir / "t.jsonl"), read_json(tracer.dir / "s.json")
    assert [line["event"] for line in lines] == [GETPPID] * 100_000
    assert (tracer.dir / "t.txt").read_text().count("\n") == 100_000
    assert (summary["events"], summary["lost"], summary["source"]) == (100_000, 0, "perf_event")


def test_events_of_several_cpus_come_in_order_and_intact(tracer, program):
    tracer.cst("trace", "-e", "sys_enter_close", "-o", "t.jsonl",
               "--", program("trace_subject"), "cpus", 3000)
    lines = [line for line in read_jsonl(tracer.dir / "t.jsonl") if line["fields"]["fd"] >= 2**31]
    assert [line["fields"]["fd"] for line in lines] == [2**32 - 2 - i for i in range(3000)]
    assert len({line["cpu"] for line in lines}) == min(len(os.sched_getaffinity(0)), 30)
    times = [line["time_ns"] for line in lines]
    assert times == sorted(times)


def test_fields_are_decoded(tracer):
    tracer.cst("trace", "-e", "sched_switch,sched_process_exec,sys_exit_chdir", "-o", "t.jsonl",
               "-o", "t.txt", "--", "/bin/sh", "-c", "cd /missing; exec /bin/sleep 0.1")
    lines, text = read_jsonl(tracer.dir / "t.jsonl"), (tracer.dir / "t.txt").read_text()
    assert "/bin/sleep" in [line["fields"].get("filename") for line in lines]
    assert -2 in [line["fields"].get("ret") for line in lines]
    switches = [line for line in lines if line["event"] == "sched:sched_switch"]
    assert switches and all(line["fields"]["prev_comm"] == line["comm"] for line in switches[-1:])
    assert "prev_state=S" in text and "ret=-2 (ENOENT)" in text


@pytest.mark.parametrize("across_exit", [False, True])
def test_received_and_lost_add_up_to_sent(tracer, program, across_exit):
    if across_exit and int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("only Linux 6.0 and later count a loss that no record follows")
    calls, cpu = 600_000, min(os.sched_getaffinity(0))
    cst = tracer.start_cst("trace", "-e", GETPPID, "-o", "t.txt", "--summary", "s.json",
                           "--", "taskset", "-c", cpu, program("trace_subject"), "calls", calls,
                           stdin=subprocess.PIPE, bufsize=0)
    cst.wait_for_output("ready")
    [command] = set(cst.members()) - {cst.pid}
    cst.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(cst.pid) == "T")
    cst.popen.stdin.write(b"g")
    cst.wait_for_output("sent")
    if across_exit:
        cst.popen.stdin.close()
        wait_until(lambda: state_of(command) == "Z")
    cst.send_signal(signal.SIGCONT)
    if not across_exit:
        wait_until(lambda: (tracer.dir / "t.txt.partial").stat().st_size)
        cst.popen.stdin.close()
    assert "Lost: " in cst.wait().stderr

    summary, lines = read_json(tracer.dir / "s.json"), (tracer.dir / "t.txt").read_text()
    events = [line.split()[4:6] for line in lines.splitlines()]
    [place] = [i for i, words in enumerate(events) if words[0] == "lost"]
    assert int(events[place][1].replace(",", "")) == summary["lost"] > 0
    assert len(events) - 1 == summary["events"] == calls + 10 - summary["lost"]
    # The kernel stamps the first event that fits again before it stamps the report of the loss.
    assert len(events) - 1 - place in ((0,) if across_exit else (9, 10))


def test_the_command_runs_among_the_original_mounts(tracer):
    script = "readlink /proc/self/ns/mnt; grep tracefs /proc/mounts; ls /proc/self/fd/*/events"
    before = tracer.run("sh", "-c", script, status=None).stdout
    assert tracer.cst("trace", "-e", GETPPID, "--", "sh", "-c", script,
                      status=None).stdout == before
    assert tracer.run("sh", "-c", script, status=None).stdout == before


def test_a_mistyped_tracepoint_gets_the_nearest_name(tracer):
    result = tracer.cst("trace", "-e", "sched_swich", "--", "true", status=2)
    assert "sched:sched_switch" in result.stderr
    assert tracer.cst("trace", "--list", "sched_switch").stdout.split()[0] == "sched:sched_switch"


def test_without_privilege_the_error_gives_the_cause_and_the_cure(tracer, ordinary):
    if ordinary.has_tracepoints():
        pytest.skip("ordinary users may use tracepoints here")
    result = ordinary.cst("trace", "-e", "sched:sched_switch", "--", "true", status=125)
    assert "sudo" in result.stderr
