"""Lab 6's claims can fail, noise never contradicts them, and its fit finds a known cost."""
import importlib.util
import random
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from support import REPO, read_json

DIRECTORY = REPO / "labs/06-what-does-looking-cost"


@pytest.fixture(scope="module")
def six():
    """Other labs have modules of the same names, so these are forgotten afterwards."""
    modules, path = {}, [str(DIRECTORY.parent), *sys.path]
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", path):
        for name in ("costs", "claims", "picture", "task"):
            spec = importlib.util.spec_from_file_location(name, DIRECTORY / f"{name}.py")
            modules[name] = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(modules[name])
        yield SimpleNamespace(**modules, Lab=modules["claims"].Lab)


def made_up_run(six, events, each_ns, noise_ns=5000, tool_each_ns=0, lost=0, seed=1):
    """Rounds of 1 ms on a machine whose speed drifts by far more than the effect."""
    dice = random.Random(seed)
    speeds = [1e6 + 3e5 * (turn / 99 - 0.5) for turn in range(100)]
    rounds = [{"alone": {"cpu_ns": ns}, "watched": {
        "cpu_ns": ns + events * each_ns + dice.gauss(0, noise_ns)}} for ns in speeds]
    return six.costs.read_run("made up", {
        "rounds": rounds, "events_per_round": events, "warm_up_rounds": 0,
        "tool_cpu_ns": 5e6 + 100 * events * tool_each_ns}, {"events": 100 * events - lost,
                                                            "lost": lost})


def outcome(six, claim):
    lab = six.Lab(6, None, False, False)
    six.claims.judge(lab, claim)
    return lab.verdicts[0].holds if lab.verdicts else None


def every_claim(six, true, **options):
    def run(events, each_ns, tool_each_ns=0):
        return made_up_run(six, events, each_ns, tool_each_ns=tool_each_ns, **options)

    claims = six.claims
    return [claims.fair_test(run(10, 0 if true else -10000)),
            claims.counting_is_cheap(run(10, 0 if true else 10000)),
            claims.follows_rate("rate", "mark", [run(10, 1000 if true else 10000), run(100, 1000)]),
            claims.depth_costs(run(10, 10000), run(10, 20000 if true else 5000)),
            claims.payload_costs(run(10, 5000), run(10, 20000 if true else 5000)),
            claims.tool_pays_too([run(n, 500, 900 if true else 100) for n in (10, 50, 100)])]


@pytest.mark.parametrize("true", [True, False])
def test_each_claim_follows_the_measurements(six, true):
    assert [outcome(six, claim) for claim in every_claim(six, true)] == [true] * 6


def test_noise_is_not_measured_and_never_a_contradiction(six):
    outcomes = [outcome(six, claim) for seed in range(20)
                for claim in every_claim(six, True, noise_ns=2e6, seed=seed)]
    assert False not in outcomes and outcomes.count(None) > 90


def test_losses_and_a_rate_that_was_not_reached_contradict_nothing(six):
    shallow, lossy = made_up_run(six, 10, 10000), made_up_run(six, 10, 1000, lost=500)
    assert outcome(six, six.claims.depth_costs(shallow, lossy)) is None
    assert outcome(six, six.claims.follows_rate("rate", "mark", [shallow, shallow])) is None


def test_the_fit_finds_a_known_cost_and_the_text_plot_shows_it(six):
    runs = [made_up_run(six, n, 700, tool_each_ns=900, seed=n) for n in (10, 100, 200)]
    assert six.costs.cost_of_one_ns(runs).value == pytest.approx(700, rel=0.02)
    assert six.costs.tool_cost_of_one_ns(runs).value == pytest.approx(900)
    bars = six.picture.draw_text(six.picture.Sweeps(marks=runs)).splitlines()
    assert [line.count("#") for line in bars] == [2, 20, 40]


def test_two_standard_errors_cover_the_truth_despite_outliers(six):
    dice = random.Random(6)
    means = [six.costs.trimmed_mean([dice.gauss(0, 50 if dice.random() < 0.04 else 1)
                                     for _ in range(50)]) for _ in range(1000)]
    assert 920 <= sum(abs(mean.value) < 2 * mean.error for mean in means) <= 980


def test_the_checker_allows_a_factor_of_two_and_keeps_the_answer(six):
    marks = [six.task.mark(answer, 87) for answer in (40, 45, 170, 180)]
    assert [mark.right for mark in marks] == [False, True, True, False]
    assert "87" not in marks[0].explanation + marks[3].explanation
    assert "not a percentage" in six.task.check(None, ["nan"]).explanation


def test_only_one_twin_is_watched(me):
    me.run(me.bin / "lab-twins", "--rounds", 4, "--marks", 7, "--truth", "truth.json",
           me.bin / "cst", "trace", "-e", "cst:mark", "-o", "t.jsonl", "--summary", "s.json", "--")
    truth = read_json(me.dir / "truth.json")
    assert len(truth["rounds"]) == 4 and truth["tool_cpu_ns"] > 0
    assert read_json(me.dir / "s.json")["events"] == 7 * (4 + truth["warm_up_rounds"])


@pytest.mark.parametrize("words, status, message", [
    (["--depth", "0"], 2, "--depth must be from 1"), (["true"], 1, "did not run the second copy"),
    (["./absent"], 1, "absent: No such file")])
def test_the_twins_name_what_is_wrong(me, words, status, message):
    assert message in me.run(me.bin / "lab-twins", *words, status=status).stderr
