"""Touched and network bytes in a recording are those that a program is known to cause."""
import mmap
import platform
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

PAGE = mmap.PAGESIZE
BARE = "-fomit-frame-pointer"
# Hides the socket layer's tracepoints, as on a kernel before 6.3.
OLD_KERNEL = ["unshare", "--mount", "sh", "-ec", """
    T=/sys/kernel/tracing
    [ -d $T/events ] || mount -t tracefs none $T
    mount -t tmpfs none $T/events/sock
    exec "$@" """, "sh"]


class Recording:
    def __init__(self, user):
        with closing(sqlite3.connect(user.dir / "run.cst")) as db:
            db.row_factory = sqlite3.Row
            self.streams = {row["name"]: row for row in db.execute("SELECT * FROM streams")}
            self.notes = "\n".join(row["text"] for row in db.execute("SELECT * FROM notes"))
            self.samples = db.execute("SELECT * FROM samples").fetchall()
            self.stacks = {0: ()}
            for stack, caller, names in db.execute("""
                    SELECT stacks.id, caller, group_concat(text, ';') FROM stacks
                    LEFT JOIN lines USING (frame) LEFT JOIN names ON names.id = function
                    GROUP BY stacks.id ORDER BY stacks.id"""):
                self.stacks[stack] = self.stacks[caller] + tuple((names or "?").split(";"))

    def bytes_under(self, name):
        """By function, and in all under None."""
        totals = Counter()
        for row in self.samples:
            if row["stream"] == self.streams[name]["id"]:
                for function in {None, *self.stacks[row["stack"]]}:
                    totals[function] += row["weight"]
        return totals


def record(user, metric, *command, before=(), status=0):
    return user.run(*before, user.bin / "cst", "sample", "-o", "run.cst", "--metric", metric,
                    *command, status=status)


@pytest.fixture(params=["socket layer", "system calls"])
def kernel(request, root):
    """What to put before cst."""
    root.need_tracepoints()
    if request.param == "socket layer":
        return []
    if root.run(*OLD_KERNEL, "true", status=None).returncode:
        pytest.skip("no mount namespace can be made here")
    return OLD_KERNEL


@pytest.mark.parametrize("flags", [[BARE], ["-static"]], ids=["bare", "static"])
def test_every_kind_of_call_is_booked_to_the_byte(root, program, kernel, flags):
    record(root, "network", "--", program("socket_traffic", *flags), 20, before=kernel)
    recording = Recording(root)
    sent, received = recording.bytes_under("sent"), recording.bytes_under("received")
    assert [sent[name] for name in ("by_write", "by_writev", "by_sendfile", "by_child",
                                    "round_trip")] == [1000, 200, 30, 4, 200]
    assert [received[name] for name in ("by_read", "by_recvmsg", "round_trip")] == [1200, 34, 200]
    assert sent[None] == received[None] == sent["main"] == received["main"] == 1434
    assert recording.streams["sent"]["exact"]
    assert not any("sys_" in name for name in sent if name), "a kernel frame"
    if kernel:
        assert recording.streams["sent"]["event"] == "raw_syscalls:sys_exit"


def test_a_flood_of_calls_loses_depth_and_no_bytes(root, program):
    root.need_tracepoints()
    trips = 6000  # more than the deep records' allowance, and fewer than fill a ring
    record(root, "network", "--", program("socket_traffic", BARE), trips)
    recording = Recording(root)
    sent = recording.bytes_under("sent")
    assert sent[None] == recording.bytes_under("received")[None] == 1234 + 10 * trips
    assert sent["round_trip"] == 10 * trips
    assert sent["main"] + sent["[truncated]"] == sent[None]
    assert sent["[truncated]"] == 10 * recording.streams["sent"]["truncated"]
    assert ("socket calls, whose bytes still count" in recording.notes) == (
        sent["main"] < sent[None])


@pytest.mark.parametrize("pages", [2, 17])
def test_a_loop_of_faults_does_not_hide_a_function(user, program, pages):
    user.need_perf_event()
    times = 6000 // pages
    record(user, "memory", "--", program("touch_patterns"), pages, times)
    recording = Recording(user)
    touched = recording.bytes_under("touched")
    if recording.streams["touched"]["lost"]:
        assert "missing from the total" in recording.notes
        pytest.skip("cst was kept waiting for so long that a ring overflowed")
    assert touched["main"] == pytest.approx(pages * times * PAGE, rel=0.05)
    # With 17, one counter of the three is in step, and may give all or none of its 38%.
    share, in_step = touched["touch_one"] / touched["main"], 0.38 * (pages == 17)
    fair = (1 - in_step) / pages
    assert 0.7 * fair < share < 1.3 * fair + 1.05 * in_step


def test_a_fault_in_the_kernel_goes_to_the_caller_or_is_declared_unseen(user, program):
    user.need_perf_event()
    record(user, "memory", "--", program("touch_patterns"), "kernel", 1500)
    recording = Recording(user)
    touched = recording.bytes_under("touched")
    if "memory that the kernel touches first" in recording.notes:
        assert touched["touch_by_read"] < 50 * PAGE
    else:
        assert touched["touch_by_read"] == pytest.approx(1500 * PAGE, rel=0.1)
        assert not any("fault" in name for name in touched if name), "a kernel frame"


def test_a_huge_page_counts_in_full(me, program):
    me.need_perf_event()
    granted = int(record(me, "memory", "--", program("touch_patterns"), "huge", 100).stdout) * 1024
    recording = Recording(me)
    if granted < 200 << 20 or "only Linux 5.11" in recording.notes:
        pytest.skip("this kernel grants too few huge pages, or does not tell their size")
    assert recording.bytes_under("touched")["touch_one"] == pytest.approx(granted, rel=0.4)
    assert "Huge pages:" in recording.notes


def test_without_perf_event_touched_memory_is_absent_and_says_why(me, program):
    record(me, "memory", "--", program("touch_pages"), 100, before=[program("no_perf")])
    recording = Recording(me)
    assert "touched" not in recording.streams
    assert "touched memory needs perf_event" in recording.notes


def test_a_static_program_has_no_allocations_rather_than_zero(me, program):
    me.need_perf_event()
    record(me, "memory", "--", program("socket_traffic", "-static"))
    recording = Recording(me)
    assert "touched" in recording.streams and "allocated" not in recording.streams
    assert "static" in recording.notes


def test_what_a_running_process_cannot_give_is_named(ordinary):
    ordinary.need_perf_event()
    if ordinary.has_tracepoints():
        pytest.skip("an ordinary user has tracepoints here")
    target = ordinary.start(ordinary.cyclelab, "experiment", "--wait-for=never")
    target.wait_for_output("serving")
    refused = record(ordinary, "network", "-d", "50ms", "-p", target.pid, status=125)
    assert "Run cst as root" in refused.stderr and not list(ordinary.dir.glob("run.cst*"))
    record(ordinary, "memory", "-d", "50ms", "-p", target.pid)
    recording = Recording(ordinary)
    assert "touched" in recording.streams and "allocated" not in recording.streams
    assert "allocated bytes need a command that cst starts" in recording.notes


def test_the_preloaded_library_touches_nothing_in_the_programs_name(me):
    me.need_perf_event()
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 14):
        pytest.skip("MADV_POPULATE_WRITE came with Linux 5.14")
    record(me, "memory", "--", me.cyclelab, "experiment", "--requests=1000")
    touched = Recording(me).bytes_under("touched")
    assert touched["fill_cache"] > 0.85 * touched[None]


def test_a_report_has_only_the_notes_on_its_own_metric(me):
    me.need_perf_event()
    me.cst("sample", "--metric", "memory", "-o", "run.cst", "--", me.cyclelab, "experiment",
           "--requests=300", "--quiet")
    assert "Touched bytes" in me.cst("report", "run.cst", "--metric", "memory").stdout
    assert "Touched bytes" not in me.cst("report", "run.cst").stdout
