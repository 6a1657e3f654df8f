"""Every tool against every fault of its target, of its resources and of itself.

A Case is a row of TOOLS, a row of FAULTS, a source, and a way to name the target. `run_case` plays
it with tests/programs/fault_subject.c, and checks what docs/reference/faults.md promises.
"""
import itertools
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from .fleet import OFFLINE
from .formats import read_folded, read_json, read_jsonl
from .needs import need_program
from .process import wait_until

SUBJECT_STATUS = 7


def read_database(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT name FROM sqlite_master").fetchall()


READERS = {".json": read_json, ".jsonl": read_jsonl, ".folded": read_folded,
           ".cst": read_database, ".db": read_database}

# The last word of each is its output.
TOOLS = {
    "count": "count -o out.json",
    "sample": "sample -o out.folded",
    "wall": "sample --wall -o out.folded",
    "record": "sample -o out.cst",
    "metrics": "sample --metric all -o out.cst",
    "trace": "trace -o out.jsonl",
    "probe": "trace --func {subject}:work --syscalls -g -o out.jsonl",
    "triage": "triage -o out.json",
    "agent": "agent -F 500 --db out.db",
    "annotate": "annotate --json -o out.json",
}


class Case(NamedTuple):
    fault: str
    tool: str
    source: str  # perf_event or fallback
    way: str  # launch or attach

    def __str__(self):
        return "-".join(self)

    def is_possible(self):
        if (self.tool, self.source, self.way) == ("metrics", "fallback", "attach"):
            return False  # there is no source for any of its metrics
        if self.fault == "preload":
            return (self.tool, self.way) == ("metrics", "launch")
        return self.source == "perf_event" or (self.tool != "probe" and self.fault != "memlock")


def state_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return re.search(r"State:\s+(\S)", status)[1], int(re.search(r"TracerPid:\s+(\d+)", status)[1])


def code_is_intact(pid, path):
    """A probe is a breakpoint in the process's copy of the code."""
    place = re.search(rf"(\w+)-(\w+) r-xp (\w+) .* {re.escape(str(path))}$",
                      Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    start, end, offset = (int(number, 16) for number in place.groups())
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        code = os.pread(memory.fileno(), end - start, start)
    return code == path.read_bytes()[offset:offset + len(code)]


def tracing_mounts():
    return re.findall(r".* (?:tracefs|debugfs) .*", Path("/proc/self/mounts").read_text())


class Scene:
    """One cst and its target."""

    def __init__(self, user, program, case):
        self.user, self.program, self.case = user, program, case
        self.subject = program("fault_subject")
        self.launched = case.way == "launch"
        self.words = TOOLS[case.tool].format(subject=self.subject).split()
        self.output = user.dir / self.words[-1]
        self.may_be_empty = False
        self.mounts = tracing_mounts()
        self.temporary = user.dir / "tmp"
        self.temporary.mkdir(exist_ok=True)
        os.chown(self.temporary, user.uid, -1)

    def start(self, act="nothing", limits=()):
        """False if cst ended without having watched anything."""
        command = (self.subject, act)
        if not self.launched:
            self.target = self.user.start(*command)
            self.target.wait_for_output("ready")
        self.cst = self.user.start(
            need_program("prlimit"), *limits, self.user.bin / "cst", *self.words,
            *(("--source", "fallback") if self.case.source == "fallback" else ()),
            *(("--", *command) if self.launched else ("-p", self.target.pid)),
            env={**OFFLINE, "TMPDIR": self.temporary})
        if self.launched:
            self.target = self.cst
        wait_until(lambda: not self.cst.running() or self._is_watching(), "cst to start")
        return self.cst.running()

    def _is_watching(self):
        with suppress(OSError):
            return ("ready" in self.target.stdout
                    and "poll" in Path(f"/proc/{self.cst.pid}/wchan").read_text())

    @property
    def target_pid(self):
        return int(re.search(r"ready (\d+)", self.target.stdout)[1])

    def cue(self, name, answer=None):
        (self.user.dir / name).touch()
        if answer:
            # While another thread execs, the first one is a zombie, and so not among the members.
            wait_until(lambda: answer in self.target.stdout
                       or not (self.target.running() or self.target.members()), answer)
            assert answer in self.target.stdout, self.target.stderr

    def end_target(self):
        self.cue("end", "unharmed")

    def check_target_is_free(self):
        pid = self.target_pid
        state, tracer = state_of(pid)
        assert state in "RSD" and not tracer
        wait_until(lambda: code_is_intact(pid, self.subject), "the probes to go")

    def check_result(self, status_if_launched):
        result = self.cst.wait(status_if_launched if self.launched else 0)
        assert READERS[self.output.suffix](self.output) or self.may_be_empty, result
        self.check_nothing_remains()
        return result

    def check_nothing_remains(self, *allowed):
        wait_until(lambda: not self.cst.members(), "the processes of cst to end")
        names = {path.name for path in self.user.dir.iterdir()}
        assert names <= {"go", "end", "doomed.so", "tmp", self.output.name, *allowed}, names
        assert not list(self.temporary.iterdir())
        assert tracing_mounts() == self.mounts

    def play_to_the_end(self, excuse=None):
        """With an excuse, cst may fail instead of giving a result, if its error matches that."""
        self.cue("go", "acted")
        self.end_target()
        result = self.cst.wait(status=None)
        if excuse and not self.output.exists():
            assert result.returncode in (125, SUBJECT_STATUS), result
            assert re.search(excuse, result.stderr), result
            self.check_nothing_remains("out.cst.partial", "out.cst.partial-journal")
            return result
        return self.check_result(SUBJECT_STATUS)


def target_acts(scene):
    assert scene.start(scene.case.fault), scene.cst.stderr
    return scene.play_to_the_end()


def target_ends(scene):
    assert scene.start(scene.case.fault), scene.cst.stderr
    scene.cue("go")
    scene.check_result(SUBJECT_STATUS if scene.case.fault == "exit" else 128 + signal.SIGKILL)


def library_is_truncated(scene):
    copy = scene.user.dir / "doomed.so"
    shutil.copy(scene.program("fault_subject", "-DLIBRARY", "-shared", "-fPIC"), copy)
    os.chown(copy, scene.user.uid, -1)
    assert scene.start("truncate"), scene.cst.stderr
    scene.play_to_the_end(excuse="doomed.so" if scene.case.tool == "annotate" else None)


def preload_ring_is_damaged(scene):
    assert "damaged" in target_acts(scene).stderr


def cst_is_asked_to_stop(scene):
    number = signal.Signals[scene.case.fault.upper()]
    assert scene.start(), scene.cst.stderr
    scene.cue("go", "acted")
    scene.cst.send_signal(number)
    scene.check_result(128 + number)
    if not scene.launched:
        scene.check_target_is_free()
        scene.end_target()


def cst_is_killed(scene):
    assert scene.start(), scene.cst.stderr
    scene.cue("go", "acted")
    scene.cst.send_signal(signal.SIGKILL)
    scene.cst.wait(-signal.SIGKILL)
    scene.check_target_is_free()
    scene.end_target()
    # What had been written so far is left for the user, with SQLite's journal.
    scene.check_nothing_remains(*(scene.output.name + partial + journal
                                  for partial in ("", ".partial")
                                  for journal in ("", "-journal", "-wal", "-shm")))


def descriptors_are_few(scene):
    """Raises the limit until cst accepts it. Each refusal names the cause, and runs nothing."""
    for limit in itertools.count(6, 3):
        if scene.start(limits=[f"--nofile={limit}"]):
            break
        refusal = scene.cst.wait(125)
        assert re.search("descriptors|open files", refusal.stderr), refusal
        assert "ready" not in refusal.stdout
        scene.check_nothing_remains()
        if not scene.launched:
            scene.check_target_is_free()
            scene.target.kill()
    scene.play_to_the_end()


def descriptors_run_out(scene):
    """In mid-run, and then new programs start."""
    assert scene.start("forks"), scene.cst.stderr
    used = {int(name) for name in os.listdir(f"/proc/{scene.cst.pid}/fd")}
    lowest_free = next(fd for fd in itertools.count() if fd not in used)
    scene.user.run("prlimit", f"--pid={scene.cst.pid}", f"--nofile={lowest_free}")
    scene.may_be_empty = (scene.case.tool, scene.case.source) == ("sample", "fallback")
    opens_files = scene.case.tool in ("annotate", "record", "metrics")  # the code; the journal
    result = scene.play_to_the_end(excuse="descriptors|open files" if opens_files else None)
    if scene.output.exists():
        told = (result.stdout + result.stderr).encode() + scene.output.read_bytes()
        assert b"ran out of file descriptors" in told, result


def no_memory_may_be_locked(scene):
    if scene.start(limits=["--memlock=0"]):
        scene.play_to_the_end()
    else:  # another profiler of this user holds the allowance that the kernel gives everyone
        assert "cannot lock memory" in scene.cst.wait(125).stderr
        scene.check_nothing_remains()


FAULTS = {
    "exit": target_ends,
    "die": target_ends,
    "exec": target_acts,
    "forks": target_acts,
    "threads": target_acts,
    "truncate": library_is_truncated,
    "marks": target_acts,
    "preload": preload_ring_is_damaged,
    "sigint": cst_is_asked_to_stop,
    "sigterm": cst_is_asked_to_stop,
    "sigkill": cst_is_killed,
    "few_descriptors": descriptors_are_few,
    "no_descriptors": descriptors_run_out,
    "memlock": no_memory_may_be_locked,
}

ALL_CASES = [case for case in map(Case._make, itertools.product(
    FAULTS, TOOLS, ("perf_event", "fallback"), ("launch", "attach"))) if case.is_possible()]


def run_case(user, program, case):
    if case.source == "perf_event":
        user.need_perf_event()
    if case.tool == "probe":
        user.need_tracepoints()
    FAULTS[case.fault](Scene(user, program, case))
