"""The fixtures themselves: a fault here would let other tests pass without checking anything."""
import os
from pathlib import Path

import pytest

from support import read_folded, read_jsonl, share_of
from support.bench import Bench, Median


def test_commands_run_as_the_user_in_a_writable_directory(user, program):
    user.run(program("getppid"), 10)
    user.run("sh", "-c", "cat > copy; id -u > uid", input="text")
    assert (user.dir / "copy").read_text() == "text"
    assert int((user.dir / "uid").read_text()) == user.uid


def test_a_started_command_is_already_open_to_its_user(ordinary):
    for _ in range(20):
        entry = Path(f"/proc/{ordinary.start('sleep', 600).pid}")
        assert (entry / "comm").read_text() == "sleep\n"
        assert (entry / "maps").stat().st_uid == ordinary.uid  # root's while it is not dumpable


def test_a_wrong_status_and_a_timeout_fail(me):
    with pytest.raises(AssertionError, match="exit status 3"):
        me.run("sh", "-c", "exit 3")
    with pytest.raises(AssertionError, match="still running"):
        me.run("sleep", 600, timeout=0.05)


def test_orphans_are_ended(user):
    shell = user.start("sh", "-c", "sleep 600 & echo $!")
    assert [int(shell.wait().stdout)] == shell.members()
    shell.kill()
    assert shell.members() == []


def test_the_probe_finds_no_tracepoints_without_privilege(ordinary):
    if os.stat("/sys/kernel/tracing").st_mode & 0o001 and os.listdir("/sys/kernel/tracing"):
        pytest.skip("tracefs is open to everyone here")
    assert not ordinary.has_tracepoints()


def test_readers_are_strict():
    assert share_of(read_folded("a b;f 1\na b;g 2\na b;f 1\n"), "f") == 0.5
    for read, text in ((read_folded, "a;f\n"), (read_jsonl, "{}"), (read_jsonl, "NaN\n")):
        with pytest.raises((AssertionError, ValueError)):
            read(text)


def test_benchmarks_take_turns_and_judge_the_ratio_of_medians():
    rows, turns, ours = [], [], iter([99, 1, 50, 2])
    bench = Bench(rows.append)
    bench.compare("work", lambda: turns.append("a") or next(ours), lambda: turns.append("b") or 4,
                  runs=3, at_most=0.25)
    bench.row("rate", 8, 4, unit="MB/s", at_least=2)
    assert "".join(turns) == "baabbaab"
    # With three rounds the interval spans them all: from 1 / 4 to 50 / 4.
    assert rows == [("work", "2 s", "4 s", "0.500", "±6.125", "<= 0.25",
                     "MISSED, within the noise"),
                    ("rate", "8 MB/s", "4 MB/s", "2.000", "-", ">= 2", "met")]


def test_a_drift_that_contestants_share_is_no_noise():
    rows = []
    Bench(rows.append).row("work", Median([3, 6, 9, 30, 12]), Median([2, 4, 6, 20, 8]), at_most=1.4)
    assert rows == [("work", "9 s", "6 s", "1.500", "±0.000", "<= 1.4", "MISSED")]


def test_a_ratio_compares_each_round_with_itself():
    rows = []
    Bench(rows.append).row("work", Median([10, 20, 5]), Median([5, 10, 20]))
    assert rows[0][1:4] == ("10 s", "10 s", "2.000")
