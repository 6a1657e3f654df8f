"""Lab 8's claims can fail, and its checker accepts only the far end of the right chain."""
import importlib
import json
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import pytest
from support import REPO

NAMES = ("accounts", "claims", "task")


@pytest.fixture(scope="module")
def lab():
    """Other labs have modules of the same names."""
    directories = [str(REPO / "labs/08-why-is-it-waiting"), str(REPO / "labs")]
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", directories + sys.path):
        for name in NAMES:
            sys.modules.pop(name, None)
        return SimpleNamespace(Folded=importlib.import_module("labkit.files").Folded,
                               **{name: importlib.import_module(name) for name in NAMES})


def run(lab, running=0, runnable=0, asleep=0, spares=0, true_asleep=None, held_up=False):
    """In milliseconds, of a run that took 1,000."""
    stacks = {("server", "price_order"): running, ("server", "[waiting for a CPU]"): runnable,
              ("server", "record_sale", "futex_wait"): asleep, ("spare-1", "wait_for_work"): spares}
    truth = {"requests": running, "elapsed_ns": 1e9, "running_ns": running * 1e6,
             "lock_ns": (asleep if true_asleep is None else true_asleep) * 1e6}
    profile = lab.Folded(Counter({stack: ms * 1000 for stack, ms in stacks.items()}))
    return lab.accounts.Run(profile, truth, held_up)


def stalls(stack=("record_sale",), first="saver", second="storage", place="write_to_device"):
    end = second and {"comm": second, "waited": {"stack": [place]}, "waker": None}
    return [{"comm": "server", "fields": {"state": "blocked"}, "stack": stack, "holder": None,
             "waker": first and {"comm": first, "waited": None, "waker": end}}]


def test_claims_about_profiles_hold_and_fail(lab):
    claims = lab.claims
    slow, fixed = run(lab, 350, 0, 650, spares=4000), run(lab, 1000)
    assert claims.idle_threads_lead(slow).holds
    assert not claims.idle_threads_lead(run(lab, 350, 0, 650, spares=600)).holds
    assert claims.idle_threads_are_harmless(slow, slow).holds
    assert not claims.idle_threads_are_harmless(slow, fixed).holds
    assert claims.time_adds_up(slow).holds
    assert not claims.time_adds_up(run(lab, 100, 0, 650)).holds
    assert not claims.time_adds_up(run(lab, 350, 0, 650, true_asleep=300)).holds
    assert claims.fix_ends_the_wait(slow, fixed).holds
    assert not claims.fix_ends_the_wait(slow, slow).holds
    assert not claims.fix_ends_the_wait(slow, run(lab, 1000, true_asleep=600)).holds
    assert claims.rival_makes_runnable(run(lab, 500, 500)).holds
    assert not claims.rival_makes_runnable(fixed).holds
    assert not claims.rival_makes_runnable(run(lab, 300, 300, 400)).holds


def test_claims_about_stalls_hold_and_fail(lab):
    claims = lab.claims
    for claim, contrary in ((claims.stack_names_victim, stalls(["record_sale", "save_table"])),
                            (claims.saver_is_named, stalls(first="spare-1")),
                            (claims.wakers_reach_cause, stalls(second="spare-1")),
                            (claims.wakers_reach_cause, stalls(place="await"))):
        assert claim(stalls()).holds and not claim(contrary).holds


def test_what_was_not_seen_is_not_confirmed(lab):
    claims = lab.claims
    for finding in (claims.stack_names_victim(stalls(stack=None)),
                    claims.saver_is_named(stalls(first=None)),
                    claims.wakers_reach_cause(stalls(second=None)),
                    claims.time_adds_up(run(lab, 100, held_up=True))):
        assert isinstance(finding, claims.Unseen)


def test_each_seed_has_one_answer_and_no_hint_gives_it_away(lab):
    depots = [subprocess.Popen([REPO / "bin/lab-depot", str(seed), "--ledger"],
                               stdout=subprocess.PIPE) for seed in range(1, 9)]
    answers = set()
    for threads in [json.loads(depot.communicate()[0])["threads"] for depot in depots]:
        functions = {thread[key] for thread in threads.values()
                     for key in ("worked_in", "rested_in")} - {""}
        marks = {(thread, function): lab.task.mark(threads, thread, function)
                 for thread in threads for function in functions}
        [(cause, place)] = [answer for answer, mark in marks.items() if mark.right]
        assert cause == threads[threads["orders"]["waited_for"]]["waited_for"]
        for mark in marks.values():
            assert mark.right or not (cause in mark.explanation or place in mark.explanation)
        answers.add((cause, place))
    assert len(answers) >= 4


@pytest.mark.parametrize("answer", ["audit", "0 audit x", "-1 audit x", "1000001 audit x"])
def test_a_malformed_answer_is_explained(lab, answer):
    mark = lab.task.check(None, answer.split())
    assert not mark.right and "three words" in mark.explanation
