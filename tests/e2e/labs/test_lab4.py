"""Each claim of lab 4 holds on a trace that bears it out, and fails on one that does not."""
import importlib
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from support import REPO

GOOD, EARLY = ["write", "sync", "ack"], ["write", "ack", "sync"]


@pytest.fixture
def lab(monkeypatch):
    """Other labs have modules of the same names, so these are forgotten after each test."""
    names = ["traces", "claims", "picture", "task"]
    monkeypatch.syspath_prepend(REPO / "labs")
    monkeypatch.syspath_prepend(REPO / "labs/04-in-what-order")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in names:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    for name in names:
        del sys.modules[name]


def store(lab, steps, early=(), size_bytes=100):
    return lab.traces.Trace({"commits": 2, "early": list(early)}, size_bytes, steps)


def flood(lab, *lines):
    """Ten events were sent. A number is one that arrived; a negative one is a report of loss."""
    trace = lab.traces.Trace({"sent": 10, "journal": 2})
    for line in lines:
        trace.add(*(("lost", {"count": -line}) if line < 0
                    else ("cst:mark", {"name": f"write {line}"})))
    return trace


def test_counts_must_be_equal_and_right(lab):
    def holds(careful, hasty):
        return lab.claims.counts_are_equal(Counter(careful), Counter(hasty), 1).holds
    assert holds(GOOD, EARLY)
    assert not holds(GOOD, ["write", "ack"]) and not holds([], [])


def test_the_order_must_match_the_stores_own_record(lab):
    careful, hasty = store(lab, GOOD * 2), store(lab, GOOD + EARLY, [1])
    assert lab.claims.order_differs(careful, hasty).holds
    for wrong in (careful, store(lab, GOOD * 2, [1]), store(lab, EARLY + GOOD, [1])):
        assert not lab.claims.order_differs(careful, wrong).holds
    assert not lab.claims.order_differs(hasty, hasty).holds


def test_a_filter_must_save_and_keep_the_answer(lab):
    whole = store(lab, GOOD + ["debug"] * 99 + EARLY, [1], 5000)
    assert lab.claims.filter_saves(whole, store(lab, GOOD + EARLY, [1])).holds
    for wrong in (whole, store(lab, ["write", "sync"] * 2, [1]),
                  store(lab, GOOD + EARLY, [1], 999)):
        assert not lab.claims.filter_saves(whole, wrong).holds


@pytest.mark.parametrize("lines, add_up, marked", [
    ((0, 1, -6, 8, 9), True, True),
    ((-8, 8, 9), True, True),
    ((0, 1, -3, -5), True, True),
    ((0, -6, 1, 8, 9), True, False),  # in the wrong place
    ((0, 1, -5, 8, 9), False, False),  # miscounted
    ((0, 1, 8, 9), False, False),  # silent
    (range(10), False, False),  # no overflow
])
def test_a_loss_must_be_counted_and_in_its_place(lab, lines, add_up, marked):
    assert lab.claims.losses_add_up(flood(lab, *lines)).holds == add_up
    assert lab.claims.gap_is_marked(flood(lab, *lines)).holds == marked


def test_the_two_filters_must_differ(lab):
    floods = flood(lab, 0, 5), flood(lab, 0, -6), flood(lab, 0)
    assert [lab.claims.kernel_filter(f).holds for f in floods] == [True, False, False]
    assert [lab.claims.late_filter(f).holds for f in floods] == [False, True, False]


def test_the_text_picture_shows_order_and_gap(lab):
    text = lab.picture.draw_text({"hasty": store(lab, GOOD + EARLY)},
                                 {"marks": flood(lab, 0, 1, -6, 8, 9)})
    assert "write sync ack | write ack sync" in text
    assert text.endswith(" " + "#" * 12 + "." * 36 + "#" * 12)


def test_the_checker_accepts_only_the_early_step(lab):
    routes = {"1": GOOD, "2": EARLY, "3": GOOD}
    assert lab.task.judge(routes, ["2", "ack"]).right
    for answer in ("2 sync", "2 write", "1 ack", "0 ack", "4 ack", "2 nap", "ack 2", "2"):
        assert not lab.task.judge(routes, answer.split()).right, answer


def test_freeze_passes_on_the_status_of_a_command_that_asks_for_no_stop(me):
    assert me.run(REPO / "bin/lab-freeze", "sh", "-c", "exit 7", status=None).returncode == 7


def test_a_filter_on_marks_says_that_it_came_after_the_ring(me):
    result = me.run(me.bin / "cst", "trace", "-e", "cst:mark", "--filter", 'name != "debug"', "--",
                    REPO / "bin/lab-journal", "careful", "2", "5")
    assert "Left out by the filter, after cst had received them: 10." in result.stderr
