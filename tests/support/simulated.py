"""Sends labs/fleetsim's reference cases to a server, and checks what it then answers."""
import json
import sys

import pytest

from . import standard_error

# Written out again, so that a slip in the simulator's own table shows.
STEADY = [0.03, 0.04, 0.06, 0.07, 0.09, 0.11, 0.14, 0.21, 0.25]


def fleetsim(user, *arguments, **how):
    return user.run(sys.executable, user.tree / "labs/fleetsim", *arguments, **how)


def simulate(server, case, *options):
    """What was sent, and the answer for its whole time, which must have every sample once."""
    result = fleetsim(server.user, server.url, case, *options, "--json", timeout=100)
    sent = {**json.loads(result.stdout), "elapsed_s": result.elapsed_s}
    answer = server.query(f'{{service="{sent["service"]}",simulated="true"}}', sent["from"],
                          sent["to"])
    assert {name: row["samples"] for name, row in own(answer).items()} == sent["functions"]
    return sent, answer


def own(answer):
    return {row["name"]: row["self"] for row in answer["functions"] if row["self"]["samples"]}


def check_steady(answer):
    """Returns how many of the nine true shares lie in their 95% intervals."""
    rows = sorted(own(answer).values(), key=lambda row: row["share"])
    assert len(rows) == len(STEADY) and answer["regimes"] == [] and not answer["too_few_samples"]
    assert answer["weight"] == answer["samples"] * 10**10
    for row, true in zip(rows, STEADY):
        error = standard_error(true, answer["samples"])
        assert abs(row["share"] - true) < 5 * error
        assert 1.9 * error < (row["high"] - row["low"]) / 2 < 4 * error
    inside = sum(row["low"] <= true <= row["high"] for row, true in zip(rows, STEADY))
    assert inside >= 8  # one interval in twenty should miss
    return inside


def near(share, samples):
    return pytest.approx(share, abs=5 * standard_error(share, samples))


def check_burst(server, sent, hour, at):
    """For uploads of 10 s. Returns the regime that the server pointed out."""
    samples, begin = hour["samples"], sent["from"] + at
    assert own(hour)["json_parse"]["share"] == near(0.2292, samples)
    [regime] = hour["regimes"]
    assert regime["function"] == "json_parse" and not regime["lasting"] and not regime["diluted"]
    assert regime["share_inside"] == near(0.55, samples / 13)
    assert regime["share_outside"] == near(0.20, samples * 11 / 12)
    assert abs(regime["from_ns"] / 1e9 - begin) < 10
    assert abs(regime["to_ns"] / 1e9 - (begin + 300)) < 10
    inside = server.query(f'{{service="{sent["service"]}"}}', -(-begin // 10) * 10,
                          (begin + 300) // 10 * 10)
    assert own(inside)["json_parse"]["share"] == near(0.55, inside["samples"])
    return regime
