"""Without perf_event, a program's system calls end as they do when nobody watches."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import read_json, wait_until
from support.conformance import (TOOLS, calls_made, children_of, has_ended, helper_of, start_tool,
                                 suspend_and_kill)

ONE_ROUND = 500


def test_the_calls_are_right_when_nobody_watches(ordinary, program):
    assert len(calls_made(ordinary.run(program("conformance"), ONE_ROUND).stdout)) > 40


@pytest.mark.parametrize("tool", TOOLS)
def test_the_calls_are_right_under_each_tool(ordinary, program, tool):
    calls = 3 * ONE_ROUND if tool == "sample" else ONE_ROUND
    result = start_tool(ordinary, program, tool, "--", program("conformance"), calls).wait()
    assert sum(calls_made(result.stdout).values()) >= calls


def test_the_calls_are_right_when_cst_is_suspended_and_killed(ordinary, program):
    assert sum(suspend_and_kill(ordinary, program, "sample", rounds=12, seed=1).values()) > 0


@pytest.mark.parametrize("kinds", ["to TCP", "at a reset"])
def test_a_program_with_a_filter_of_its_own_gets_the_same_results(ordinary, program, kinds):
    """It is asked to make no call but the one that it was in."""
    calls_made(ordinary.cst("sample", "--source", "fallback", "-F", 2000, "--", program("no_perf"),
                            program("conformance"), 400, kinds).stdout)


@pytest.mark.parametrize("script, size", [
    ("dd if=/dev/urandom bs=1M count=40 status=none", 40 << 20),
    ("/usr/bin/python3 -u -c 'for _ in range(100): print(\"x\" * 1048575)'", 100 << 20),
])
def test_programs_that_ignore_a_short_count_lose_nothing(ordinary, program, script, size):
    result = start_tool(ordinary, program, "sample", "--", "sh", "-c", f"{script} | wc -c").wait()
    assert int(result.stdout) == size


def test_a_set_user_id_program_keeps_its_privilege(root, ordinary, program):
    copy = shutil.copy(program("undisturbed"), ordinary.dir)
    os.chown(copy, ordinary.uid - 1, -1)
    os.chmod(copy, 0o4755)
    if ordinary.run(copy, "privileged", 0, status=None).returncode:
        pytest.skip("set-user-ID programs get no privilege here")
    ordinary.cst("sample", "--source", "fallback", "-F", 2000, "--summary", "s.json", "--", copy,
                 "privileged", 100)
    assert read_json(ordinary.dir / "s.json")["samples"] > 0


def test_a_call_that_is_being_finished_outlives_cst(ordinary, program):
    """The reader takes a little at a time until the writer is traced in its one write."""
    size = 1 << 30
    reading, writing = os.pipe()
    script = f"import os, sys; sys.exit(os.write(1, bytes({size})) != {size})"
    target = ordinary.start(program("undisturbed"), "traceable", 0, "/usr/bin/python3", "-c",
                            script, stdout=writing)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe:
        got = len(pipe.read(1))
        cst = start_tool(ordinary, program, "sample", "-p", target.pid)
        helper = helper_of(cst)
        while "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text():
            got += len(pipe.read(4096))
        os.killpg(cst.pid, signal.SIGKILL)
        cst.wait(status=None)
        while piece := pipe.read(1 << 16):
            got += len(piece)
    target.wait()
    assert got == size
    wait_until(lambda: has_ended(helper), "the helper to exit")


def test_when_the_helper_is_killed_the_command_goes_on_and_keeps_its_status(ordinary, program):
    cst = start_tool(ordinary, program, "sample", "--", "sh", "-c",
                     "echo started; while [ ! -e go ]; do :; done; i=0; "
                     "while [ $i -lt 100000 ]; do i=$((i+1)); done; exit 9")
    cst.wait_for_output("started")
    helper = helper_of(cst)
    command, = children_of(helper)
    os.kill(helper, signal.SIGKILL)
    wait_until(lambda: command in children_of(cst.pid), "cst to adopt the command")
    (ordinary.dir / "go").touch()
    assert "ptrace-helper process was killed" in cst.wait(status=9).stderr
