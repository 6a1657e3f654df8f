"""Samples of very short requests go to the right request, and add up to what it really cost."""
import pytest
from support.attribution import Experiment


@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize("dispatch", ["thread", "handoff", "loop"])
def test_20000_short_requests(user, figure, dispatch, attach):
    run = Experiment(user, 20000, dispatch, attach, rate_hz=7000)  # some 10,000 samples
    truth = run.truth["in_requests"]
    assert truth["cpu_ns"] / truth["requests"] < 0.3e6
    joined, foreign = run.joined_share(), max(map(run.foreign_share, "AB"))
    errors = {metric: max((error for error, _ in run.errors(metric, "experiment").values()),
                          key=abs) for metric in run.metrics()}
    figure(f"{dispatch}, {'-p' if attach else 'launched'}, uid {user.uid}",
           f"{joined:.2%} joined, {foreign:.2%} in the other arm; worst arm: "
           + ", ".join(f"{metric} {error:+.1%}" for metric, error in errors.items()))
    assert joined >= 0.99
    assert foreign < 0.005
    assert {metric: error for metric, error in errors.items() if abs(error) > 0.05} == {}
