"""tests/programs/conformance.c under each tool that may stop a thread, with perf_event denied."""
import os
import random
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from .fleet import OFFLINE
from .process import wait_until

TOOLS = {
    "sample": "sample -F 2000",
    "trace": "trace --stalls 1ms -o t.jsonl",
    "triage": "triage -o t.json",
    "agent": "agent -F 1000 --db fleet.db",
    "annotate": "annotate -F 2000 -o a.json",
}


def calls_made(output):
    """Checks that no call went wrong, and returns how many there were of each kind."""
    rows = re.findall(r"^(.+): (\d+) calls, (\d+) wrong$", output, re.MULTILINE)
    assert rows and {name: wrong for name, _, wrong in rows if wrong != "0"} == {}
    return {name: int(calls) for name, calls, _ in rows}


def start_tool(user, program, tool, *target):
    return user.start(program("no_perf"), user.bin / "cst", *TOOLS[tool].split(), *target,
                      env=OFFLINE)


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def helper_of(cst):
    def find():
        for pid in children_of(cst.pid):
            if Path(f"/proc/{pid}/comm").read_text() == "ptrace-helper\n":
                return pid
        return None
    return wait_until(find, "the ptrace helper")


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    return True


def suspend_and_kill(user, program, tool, rounds, seed):
    """Attaches again and again, and stops or kills cst's whole process group at random moments."""
    draw = random.Random(seed)
    target = user.start(program("conformance"), 0)
    target.wait_for_output("ready")
    for _ in range(rounds):
        cst = start_tool(user, program, tool, "-p", target.pid)
        helper = helper_of(cst)
        for _ in range(draw.randrange(10)):
            time.sleep(draw.uniform(0, 0.02))
            os.killpg(cst.pid, signal.SIGSTOP)
            time.sleep(draw.uniform(0, 0.005))
            os.killpg(cst.pid, signal.SIGCONT)
        time.sleep(draw.uniform(0, 0.02))
        os.killpg(cst.pid, signal.SIGKILL)
        cst.wait(status=-signal.SIGKILL)
        wait_until(lambda: has_ended(helper), "the helper to exit")
    (user.dir / "enough").touch()
    return calls_made(target.wait().stdout)
