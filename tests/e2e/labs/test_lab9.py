"""Lab 9's claims hold for independent samples and fail for others, and its checker explains."""
import importlib
import random
import sys
from types import SimpleNamespace

import pytest

from support import REPO

MODULES = ("chance", "runs", "claims", "task", "picture")
CALLS = {"chop": 70, "stir": 10, **{f"job{number}": 5 for number in range(24)}}
SHIFTED = {**CALLS, "chop": 10, "stir": 70}


@pytest.fixture
def lab(monkeypatch):
    """Other labs have modules of the same names, so these are forgotten afterwards."""
    monkeypatch.syspath_prepend(REPO / "labs")
    monkeypatch.syspath_prepend(REPO / "labs/09-did-it-really-change")
    for name in MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in MODULES})
    for name in MODULES:
        del sys.modules[name]


def drawn(lab, count, calls=CALLS, seed=1, repeat=1):
    names = random.Random(seed).choices(list(calls), list(calls.values()), k=count // repeat)
    return lab.runs.Run([name for name in names for _ in range(repeat)], calls)


def result(before, after, significant=(), total=(100, 100)):
    functions = [{"name": name, "before": before[name] / 200, "after": after[name] / 200,
                  "significant": name in significant} for name in before]
    return {"functions": functions, "before": {"samples": 2400}, "after": {"samples": 2400},
            "total": {"before": total[0], "after": total[1], "significant": "total" in significant}}


def test_the_interval_is_wilsons(lab):
    assert lab.chance.interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert lab.chance.interval(50, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)


@pytest.mark.parametrize("claim", ["error_falls", "intervals_cover", "shared_level_is_quiet"])
def test_samples_that_repeat_each_other_contradict(lab, claim):
    assert getattr(lab.claims, claim)(drawn(lab, 6000)).holds
    assert not getattr(lab.claims, claim)(drawn(lab, 6000, repeat=20)).holds


def test_samples_without_chance_raise_no_alarm_and_err_too_little(lab):
    even = lab.runs.Run(["chop", "stir"] * 3000, {"chop": 1, "stir": 1})
    assert lab.claims.many_tests_alarm(drawn(lab, 6000)).holds
    assert not lab.claims.many_tests_alarm(even).holds
    assert not lab.claims.error_falls(even).holds


def test_repeated_samples_are_noticed(lab):
    assert lab.chance.echoes(drawn(lab, 6000).samples) == pytest.approx(0, abs=0.015)
    assert lab.chance.echoes(drawn(lab, 6000, repeat=2).samples) > 0.4


def test_runs_differ_only_with_luck(lab):
    assert not lab.claims.runs_differ([drawn(lab, 400, seed=seed) for seed in range(60)]).holds
    assert lab.claims.runs_differ([drawn(lab, 400), drawn(lab, 400, SHIFTED)]).holds


def test_a_shift_must_be_significant_and_of_the_true_size(lab):
    sides = [drawn(lab, 1)], [drawn(lab, 1, SHIFTED)]
    assert lab.claims.finds_shift(result(CALLS, SHIFTED, ["stir"]), *sides).holds
    assert not lab.claims.finds_shift(result(CALLS, SHIFTED), *sides).holds
    assert not lab.claims.finds_shift(result(CALLS, {**CALLS, "stir": 30}, ["stir"]), *sides).holds


def test_a_slowdown_must_move_the_total_alone(lab):
    def holds(*measured):
        return lab.claims.total_moves(result(CALLS, *measured), *[[drawn(lab, 1)]] * 2).holds
    assert holds(CALLS, ["total"], (100, 200))
    assert not holds(CALLS, [], (100, 200))
    assert not holds(CALLS, ["total"], (100, 50))
    assert not holds(SHIFTED, ["total"], (100, 200))


def test_the_checker_names_the_mistake(lab):
    changed = {**SHIFTED, "job3": 41}
    for function, new, hint in (("stir", changed, "any two runs"), ("job3", SHIFTED, "same work"),
                                ("job4", changed, "did change"), ("main", changed, "none of")):
        mark = lab.task.judge(function, CALLS, new)
        assert not mark.right and hint in mark.explanation and "job3" not in mark.explanation
    assert lab.task.judge("job3", CALLS, changed).right
    assert "Give a release" in lab.task.check(None, ["0", "chop"]).explanation


def test_the_picture_has_a_text_form(lab):
    text = lab.picture.as_text(drawn(lab, 6000), [drawn(lab, 400, SHIFTED)])
    assert " 256  #" in text and ".x" in text
