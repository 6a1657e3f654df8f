"""What trace and triage make of waits whose stacks they may not read."""
import shlex
import sys

import pytest

from support import read_json, read_jsonl

SLEEPERS = """
import ctypes, fcntl, os, select, signal, socket, threading, time
reader, unused = os.pipe()
unread, writer = os.pipe()
ours, theirs = socket.socketpair()
listener = socket.create_server(("127.0.0.1", 0))
held = open("lock", "w")
fcntl.flock(held, fcntl.LOCK_EX)
libc = ctypes.CDLL(None)
waits = [("timer", libc.sleep, 100), ("input", os.read, reader, 1), ("input", ours.recv, 1),
         ("output", os.write, writer, bytes(1 << 20)), ("events", select.epoll().poll),
         ("events", select.select, [reader], [], []), ("events", listener.accept),
         ("lock", fcntl.flock, open("lock"), fcntl.LOCK_EX), ("lock", threading.Event().wait),
         ("signal", signal.sigwait, [signal.SIGUSR1]),
         ("child", os.waitpid, os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "100"), 0)]
for kind, call, *arguments in waits:
    thread = threading.Thread(target=call, args=arguments)
    thread.start()
    print(thread.native_id, kind)
time.sleep(0.1)
print("ready", flush=True)
"""


@pytest.fixture
def yama(program):
    return {"LD_PRELOAD": str(program("yama", "-shared", "-fPIC"))}


def test_each_kind_is_told_by_the_names_of_this_kernel(ordinary, yama):
    target = ordinary.start(sys.executable, "-c", SLEEPERS)
    target.wait_for_output("ready")
    ordinary.cst("trace", "--stalls", "100ms", "-o", "t.jsonl", "-d", "600ms", "-p", target.pid,
                 env=yama)
    found = {line["tid"]: line["fields"]["wait"] for line in read_jsonl(ordinary.dir / "t.jsonl")}
    expected = {int(tid): kind for tid, kind in map(str.split, target.stdout.splitlines()[:-1])}
    assert {tid: found[tid] for tid in expected} == expected


@pytest.mark.parametrize("source", [(), ("--source", "fallback")])
def test_a_mutex_is_a_stall_and_the_sudo_command_is_given(ordinary, program, yama, source):
    target = ordinary.start(program("waiters"), "stuck")
    target.wait_for_output("ready")
    where = (*source, "-d", "500ms", "-p", str(target.pid))
    ordinary.cst("trace", "--stalls", "100ms", "-o", "t.jsonl", *where, env=yama)
    [stall] = read_jsonl(ordinary.dir / "t.jsonl")
    assert (stall["fields"]["wait"], stall["idle"], stall["stack"]) == ("lock", False, None)

    ordinary.cst("triage", "-o", "t.json", *where, env=yama)
    [finding] = read_json(ordinary.dir / "t.json")["findings"]
    assert finding["kind"] == "stall"
    assert shlex.split(finding["next"]) == [
        "sudo", str(ordinary.bin / "cst"), "triage", "-o", "t.json", *where]


def test_triage_gives_no_all_clear_and_no_argument_away(ordinary, yama):
    result = ordinary.cst("triage", "-o", "t.json", "--", sys.executable, "-Sc",
                          "import select; select.select([], [], [], 2)", "hunter2", env=yama)
    report = read_json(ordinary.dir / "t.json")
    assert "Nothing stands out" not in result.stdout + result.stderr and report["blind_spot"]
    notes = "\n".join(report["notes"])
    assert "To see those stacks" in notes and "hunter2" not in notes
