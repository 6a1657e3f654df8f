"""The ground truth of `cyclelab experiment` holds together, and follows its options."""
import csv
import json
import signal
from collections import Counter

import pytest
from support import read_json

COUNTED = ["requests", "slow_requests", "touched_bytes", "allocated_bytes", "sent_bytes",
           "received_bytes"]


def experiment(user, *options):
    return json.loads(user.run(user.cyclelab, "experiment", "--requests=600", *options).stdout)


def table(user):
    with open(user.dir / "t.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_and_the_groups_agree(me):
    truth = experiment(me, "--table=t.csv")
    rows = table(me)
    assert [int(row["request_id"]) for row in rows] == list(range(1, 601))
    assert Counter((row["experiment"], row["slice"]) for row in rows) == {
        (arm, name): costs["requests"] for arm, slices in truth["by_experiment_and_slice"].items()
        for name, costs in slices.items()}
    for cost, total in truth["in_requests"].items():
        for key in ("by_experiment", "by_slice"):
            assert sum(costs[cost] for costs in truth[key].values()) == total > 0
    assert truth["in_requests"]["cpu_ns"] < truth["cpu_ns"]


def test_the_dispatch_changes_no_cost(me):
    runs = [experiment(me, f"--dispatch={dispatch}", "--threads=3")["by_experiment"]["B"]
            for dispatch in ("thread", "handoff", "loop")]
    assert len({tuple(run[cost] for cost in COUNTED) for run in runs}) == 1


def test_shift_moves_work_and_scale_repeats_it(me):
    def ratio(truth):
        return truth["cpu_share"]["render_response"] / truth["cpu_share"]["json_parse"]

    plain, shifted, scaled = (experiment(me, option)
                              for option in ("--shift=0", "--shift=15", "--scale=200"))
    assert ratio(plain) < 1.5 < ratio(shifted)  # 25 to 30, and 40 to 15
    assert scaled["requests"] == 600
    for cost in COUNTED[2:]:
        assert scaled["in_requests"][cost] == 2 * plain["in_requests"][cost]


@pytest.mark.parametrize("dispatch", ["thread", "handoff"])
def test_a_signal_leaves_a_table_of_what_was_served(me, dispatch):
    process = me.start(me.cyclelab, "experiment", "--duration=5m", f"--dispatch={dispatch}",
                       "--table=t.csv", "--output=truth.json")
    process.wait_for_output("serving")
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert len(table(me)) == read_json(me.dir / "truth.json")["requests"] > 0
