"""The short form of acceptance/test_attribution.py, with room for its fewer samples."""
import pytest
from support.attribution import Experiment


@pytest.mark.parametrize("who, dispatch, attach", [
    ("root", "handoff", True), ("ordinary", "loop", False)])
def test_each_metric_goes_to_its_arm(request, who, dispatch, attach):
    run = Experiment(request.getfixturevalue(who), 2500, dispatch, attach, rate_hz=2000)
    # On a busy machine cst may fall behind. It then says so, and must only not claim too much.
    complete = not run.has_losses()
    assert run.joined_share() >= (0.99 if complete else 0.2)
    assert run.foreign_share("B") < 0.005
    for metric in run.metrics():
        for arm, (error, standard_error) in run.errors(metric, "experiment").items():
            assert (abs(error) if complete else error) < 0.05 + 5 * standard_error, (metric, arm)
