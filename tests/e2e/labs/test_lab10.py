"""Lab 10's claims can fail, and its checker accepts one answer for each seed."""
import importlib
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from support import REPO

NAMES = ("claims", "task")


@pytest.fixture(scope="module")
def lab():
    """Other labs have modules of the same names."""
    directories = [str(REPO / "labs/10-which-requests"), str(REPO / "labs")]
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", directories + sys.path):
        for name in NAMES:
            sys.modules.pop(name, None)
        return SimpleNamespace(**{name: importlib.import_module(name) for name in NAMES})


def amount(samples):
    return {"samples": samples, "weight": samples * 1e6}


def profile(**functions):
    return {**amount(sum(functions.values())), "join": {"joined": {"share": 0.9}},
            "functions": [{"name": name, "total": amount(n)} for name, n in functions.items()]}


def arms(a, b):
    return {"A": profile(json_parse=a), "B": profile(json_parse=b)}


def test_claims_about_slow_requests_hold_and_fail(lab):
    for cpu_ns, holds in ((1e6, True), (30e6, False)):
        slow = {"requests": {"count": 10, "latency_ns": {"mean": 4e6}, "cpu_ns": cpu_ns}}
        assert lab.claims.slow_requests_wait(slow).holds == holds
    assert lab.claims.wait_names_backend(profile(), profile(wait_for_backend=40)).holds
    assert not lab.claims.wait_names_backend(profile(), profile(other=40)).holds


def test_claims_about_sums_hold_and_fail(lab):
    claims = lab.claims
    truth = {"in_requests": {"requests": 100000, "cpu_ns": 10e9},
             "by_experiment": {"B": {"cpu_ns": 5.5e9}}}
    assert claims.short_requests_add_up(arms(4500, 5500), truth, True).holds
    assert not claims.short_requests_add_up(arms(5000, 5000), truth, True).holds
    assert not claims.short_requests_add_up(arms(2250, 2750), truth, True).holds
    assert claims.short_requests_add_up(arms(2250, 2750), truth, False).holds
    true = {"A": 4.5e9, "B": 5.5e9}
    assert claims.bytes_agree("memory", arms(4500, 5500), true).holds
    assert not claims.bytes_agree("memory", arms(5500, 4500), true).holds
    assert not claims.bytes_agree("memory", {}, true).holds


def test_claims_about_the_join_hold_and_fail(lab):
    claims = lab.claims
    assert claims.request_code_joins(profile(json_parse=100), arms(50, 50)).holds
    assert not claims.request_code_joins(profile(json_parse=100), arms(40, 40)).holds
    right = {"A": profile(rank_by_rules=50), "B": profile(rank_by_model=100)}
    assert claims.arms_keep_their_code(right).holds
    assert not claims.arms_keep_their_code({**right, "A": profile(rank_by_model=20)}).holds
    for significant in (True, False):
        row = {"name": "rank_by_model", "significant": significant, "before": 0, "after": 0.3}
        diff = {"verdict": "different", "functions": [row]}
        assert claims.diff_finds_ranking(diff).holds == significant


def test_claims_about_clocks_hold_and_fail(lab):
    claims = lab.claims
    assert claims.other_clock_converts(1).holds and not claims.other_clock_converts(0.3).holds
    assert claims.large_offset_refused(125).holds and not claims.large_offset_refused(0).holds
    assert claims.small_offset_misleads(0.3, 0.95).holds
    assert not claims.small_offset_misleads(1, 0.95).holds
    assert not claims.small_offset_misleads(0.3, 0.1).holds


def test_each_seed_has_one_answer(lab):
    answers = set()
    for seed in range(1, 9):
        ledger = lab.task.read_ledger(seed)
        [answer] = [(label, function) for label in ledger for function in ledger
                    if lab.task.mark(ledger, label, function).right]
        assert ledger[answer[0]] == ledger[answer[1]]
        answers.add(answer)
    assert len(answers) >= 4


@pytest.mark.parametrize("answer", ["plan=free", "0 plan=free route", "x plan=free route"])
def test_a_malformed_answer_is_explained(lab, answer):
    mark = lab.task.check(None, answer.split())
    assert not mark.right and "three words" in mark.explanation
