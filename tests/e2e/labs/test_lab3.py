"""Lab 3's claims and its checker can fail: each is given measurements that contradict it."""

import importlib
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

LABS = Path(__file__).resolve().parents[3] / "labs"
MODULES = ("night", "graph", "claims", "task")


@pytest.fixture
def lab(monkeypatch):
    """Other labs have modules of the same names, so these are loaded apart."""
    monkeypatch.syspath_prepend(LABS)
    monkeypatch.syspath_prepend(LABS / "03-where")
    for name in MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in MODULES})
    for name in MODULES:
        del sys.modules[name]


def profile(lab, lines):
    return lab.night.Folded(Counter({("thread", *line.split(";")): 20 * percent
                                     for line, percent in lines.items()}))


def ideal(read=8, archive=46):
    return {"main;read_orders": 14, "main;read_orders;checksum": read, "main;price_orders": 4,
            "main;price_orders;apply_discount": 16, "main;price_orders;checksum": 6,
            "main;archive_orders": 6, "main;archive_orders;checksum": archive}


MONDAY, TUESDAY = ideal(), ideal(read=46, archive=8)


def night(lab, truth, measured=None):
    steps = [{"name": name, "calls": calls, "start_ns": start, "self_ns": truth[f"main;{name}"],
              "checksum_ns": truth[f"main;{name};checksum"],
              "discount_ns": truth.get(f"main;{name};apply_discount", 0)}
             for start, (name, calls) in enumerate(
                 [("read_orders", 60), ("price_orders", 12), ("archive_orders", 3)])]
    return lab.night.Night(profile(lab, truth if measured is None else measured), steps)


def graph(lab, run, order=sorted):
    shares = run.true_tree()
    return {path: lab.graph.Box(place / len(shares), shares[path], "apply_discount" in path)
            for place, path in enumerate(order(shares))}


def test_flat_profiles_must_agree_on_days_that_differ(lab):
    claim, monday = lab.claims.flat_profiles_agree, night(lab, MONDAY)
    assert claim(monday, night(lab, TUESDAY)).holds
    assert not claim(monday, monday).holds
    other = {**TUESDAY, "main;read_orders": 2, "main;archive_orders": 18}
    assert not claim(monday, night(lab, TUESDAY, other)).holds
    assert not claim(monday, night(lab, TUESDAY, {})).holds


@pytest.mark.parametrize("measured", [TUESDAY, {"checksum": 60, "main": 40}, {}])
def test_wrong_or_missing_callers_contradict(lab, measured):
    for run, holds in (night(lab, MONDAY), True), (night(lab, MONDAY, measured), False):
        assert lab.claims.stacks_find_the_caller(run, night(lab, TUESDAY)).holds is holds
        assert lab.claims.tree_is_true(lab.claims.EH_FRAME, run).holds is holds


def test_main_must_be_under_everything_and_idle(lab):
    claim = lab.claims.self_is_not_total
    assert claim(night(lab, MONDAY)).holds
    assert not claim(night(lab, MONDAY, {**MONDAY, "main": 10})).holds
    assert not claim(night(lab, MONDAY, {"checksum": 100})).holds


def test_a_wrong_picture_contradicts(lab):
    claims, monday = lab.claims, night(lab, MONDAY)
    right = graph(lab, monday)
    assert claims.width_is_share(monday, right).holds
    assert claims.left_is_not_earlier(monday, right).holds
    assert claims.inlined_is_shown(right).holds
    assert not claims.width_is_share(monday, graph(lab, night(lab, TUESDAY))).holds
    assert not claims.left_is_not_earlier(monday, graph(lab, monday, order=list)).holds
    assert not claims.inlined_is_shown(
        {path: replace(box, inlined=False) for path, box in right.items()}).holds
    assert not any(verdict.holds for verdict in (claims.width_is_share(monday, {}),
                                                 claims.left_is_not_earlier(monday, {}),
                                                 claims.inlined_is_shown({})))


@pytest.mark.parametrize("job, share, right, hint", [
    ("split", 0.33, True, "30%"), ("split", 0.6, False, "whole run"),
    ("split", 0.15, False, "any depth"), ("wide", 0.3, False, "widest job"),
    ("small", 0.3, False, "another job"), ("helper", 0.3, False, "not one of the jobs")])
def test_the_checker_follows_the_profile(lab, job, share, right, hint):
    measured = profile(lab, {"main;wide": 50, "main;wide;copy_pixels": 18,
                             "main;split;copy_pixels": 15, "main;split;helper;copy_pixels": 15,
                             "main;small;copy_pixels": 2})
    mark = lab.task.mark(measured, job, share)
    assert mark.right is right and hint in mark.explanation


def test_the_checker_does_not_judge_without_samples(lab):
    with pytest.raises(lab.task.LabError, match="too few"):
        lab.task.mark(profile(lab, {"main;job;copy_pixels": 1}), "job", 1)


@pytest.mark.parametrize("answer", ["job", "job many", "job nan", "job 101", "job 3 7"])
def test_a_malformed_answer_is_explained(lab, answer):
    mark = lab.task.check(None, answer.split())
    assert not mark.right and "percentage" in mark.explanation
