"""Lab 11's claims can fail, and its checker accepts one answer for each seed."""
import importlib
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from support import REPO

NAMES = ("server", "claims", "task")
TRUE = {"stem_words": 0.6, "split_words": 0.4}


@pytest.fixture(scope="module")
def lab():
    """Other labs have modules of the same names."""
    directories = [str(REPO / "labs/11-what-was-the-fleet-doing"), str(REPO / "labs")]
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", directories + sys.path):
        for name in NAMES:
            sys.modules.pop(name, None)
        return SimpleNamespace(**{name: importlib.import_module(name) for name in NAMES})


def answer(samples=1_800_000, margin=0.001, seconds=600, **shares):
    def row(share):
        return {"samples": round(share * samples), "share": share, "low": share - margin,
                "high": share + margin}
    return {"samples": samples, "from_ns": 0, "to_ns": seconds * 1e9,
            "functions": [{"name": name, "self": row(share), "total": row(share)}
                          for name, share in shares.items()]}


def test_claims_about_light_sampling_hold_and_fail(lab):
    enough = lab.claims.light_is_enough
    assert enough(answer(**TRUE), TRUE).holds
    assert not enough(answer(stem_words=0.59, split_words=0.41), TRUE).holds
    assert not enough(answer(0), TRUE).holds
    for margins, holds in (((1, 1.2, 10), True), ((30, 1, 300), False), ((1, 1, 100), False),
                           ((1, 1, 1), False), ((0, 0, 0), False)):
        answers = [answer(margin=margin / 1e4, checksum=0.03) for margin in margins]
        assert lab.claims.only_n_matters(*answers).holds == holds


def test_claims_about_symbols_hold_and_fail(lab):
    bare, named = answer(1000, **{"a+0x10": 1}), answer(1000, **TRUE)
    for unnamed in (lab.claims.stripped_is_unnamed, lab.claims.other_build_is_ignored):
        assert unnamed(bare, TRUE).holds
        assert not unnamed(named, TRUE).holds and not unnamed(answer(0), TRUE).holds
    gains = lab.claims.old_data_gains_names
    assert gains(bare, named, TRUE).holds
    for wrong in (bare, answer(2000, **TRUE), answer(1000, stem_words=0.4, split_words=0.6)):
        assert not gains(bare, wrong, TRUE).holds


def test_claims_about_the_burst_hold_and_fail(lab):
    for share, holds in ((0.229, True), (0.2, False), (0.55, False)):
        assert lab.claims.hour_hides_burst(answer(json_parse=share)).holds == holds
    for share, seconds, holds in ((0.375, 600, True), (0.55, 600, False), (0.375, 300, False)):
        coarse = answer(seconds=seconds, json_parse=share)
        assert lab.claims.bucket_dilutes_burst(coarse).holds == holds
    right = {"function": "json_parse", "share_inside": 0.55, "from_ns": 100e9, "to_ns": 400e9,
             "text": ""}
    assert lab.claims.server_finds_burst({"regimes": [right]}, 100, 400).holds
    changes = ({"function": "other"}, {"share_inside": 0.375}, {"from_ns": 0}, {"to_ns": 600e9})
    for wrong in ([], [right, right], *([right | change] for change in changes)):
        assert not lab.claims.server_finds_burst({"regimes": wrong}, 100, 400).holds


def test_each_seed_has_one_answer(lab):
    cases, answers = lab.task.cases, set()
    for seed in range(1, 21):
        burst = cases.mystery(seed).burst
        seconds = burst.end - burst.begin
        assert sum(burst.shares.values()) == pytest.approx(1) and burst.end < 600
        [right] = [(region, name) for region in cases.REGIONS for name in cases.STEADY
                   if lab.task.check(None, [str(seed), region, name, str(seconds)]).right]
        refusal = lab.task.check(None, [str(seed), *right, str(seconds + 21)])
        assert not refusal.right and f" {seconds} " not in refusal.explanation
        answers.add(right)
    assert len(answers) > 10


@pytest.mark.parametrize("words", ["1 north route", "0 north route 60", "1 north route 1.5m"])
def test_a_malformed_answer_is_explained(lab, words):
    assert "Give four words" in lab.task.check(None, words.split()).explanation
