"""The numbers of folded stacks are read in their unit, and only samples give intervals."""
import sys

import pytest

from support import REPO, read_folded, read_json
from support.formats import folded_header
from support.speedscope import read_with_speedscope

STACKS = "app;load 104\napp;parse 197\n"
AUSTIN = "# austin: 3.3.0\n# interval: 100\n# mode: {}\n\n" + STACKS + "\n# duration: 400\n"


def report(me, text, *options):
    return read_json(me.cst("report", "-", "--json", *options, input=text).stdout)


def perf_text(periods):
    return "".join(f"app 1 1.0: {period} cycles:\n\t1 {name}+0x1 (/app)\n\n"
                   for name, period in periods)


@pytest.mark.parametrize("option, event", [("--off-cpu", "off-cpu"), ("--wall", "wall")])
def test_elapsed_time_is_read_back_as_time(user, option, event):
    for name in "ab":
        user.cst("sample", option, "-o", f"{name}.folded", "--summary", "s.json", "--",
                 "sh", "-c", "sleep 0.1; sleep 0.1")
    assert folded_header(user.dir / "b.folded")["event"] == event
    answer = read_json(user.cst("report", "b.folded", "--json").stdout)
    assert (answer["samples"], answer["weight_unit"], answer["event"]) == (None, "ns", event)
    assert answer["weight"] == pytest.approx(read_json(user.dir / "s.json")["weight"], abs=1000)
    assert read_json(user.cst("diff", "a.folded", "b.folded", "--json").stdout)["verdict"] is None
    user.cst("diff", "a.folded", "b.folded", "--fail-over", 1, status=125)


@pytest.mark.parametrize("text, weight, unit", [
    (AUSTIN.format("wall"), 301_000, "ns"),
    (AUSTIN.format("cpu"), 301_000, "ns"),
    (AUSTIN.format("memory"), 301, "bytes"),
    ("# unit: ms\n" + STACKS, 301_000_000, "ns"),
    ("#Units: Bytes\r\n" + STACKS, 301, "bytes"),
    ("# unit: joules\n" + STACKS, 301, "events"),
    ("# unit=nanoseconds event=cpu scale=100 0\n" + STACKS, 30_100, "ns"),
    ("# unit=events event=cycles period=100 0\n" + STACKS, 301, "events"),
    (("# unit=bytes event=sent 0\n" + STACKS) * 2, 602, "bytes"),
    ("app;[waiting for a CPU] 104\napp;read 197\n", 301_000, "ns"),
], ids=range(10))
def test_a_stated_unit_is_believed(me, text, weight, unit):
    answer = report(me, text)
    assert (answer["weight"], answer["weight_unit"], answer["samples"]) == (weight, unit, None)
    assert answer["functions"][0]["self"]["low"] is None


def test_the_header_counts_for_more_than_the_option(me):
    answer = report(me, AUSTIN.format("wall"), "--unit", "samples")
    assert answer["samples"] is None and "states its own: microseconds" in answer["notes"][0]


def test_a_metric_is_checked_against_the_header(me):
    text = "# unit=microseconds event=off-cpu 0\n" + STACKS
    assert report(me, text, "--metric", "wait")["weight"] == 301_000
    assert "only off-cpu" in me.cst("report", "-", "--metric", "cpu", input=text, status=2).stderr


@pytest.mark.parametrize("text, cause", [
    (AUSTIN.format("full"), "without --full"),
    ("# unit: us\na 1\n# unit: bytes\nb 1\n", "line 3"),
    ("# unit=events scale=1e30 0\na 1\n", "whole number"),
    ("# unit=microseconds scale=999999999999 0\na 999999\n", "too much"),
], ids=["three-numbers", "two-units", "scale", "overflow"])
def test_a_header_that_cannot_be_followed_is_refused(me, text, cause):
    assert cause in me.cst("report", "-", input=text, status=125).stderr


@pytest.mark.parametrize("text", [
    "main;a 900000001\nmain;b 700000000\n",
    "".join(f"main;f{n} {n * 250_000}\n" for n in range(1, 11)),
    "app;read;schedule;finish_task_switch 880345\napp;main 12\n",
], ids=["sum", "factor", "asleep"])
def test_implausible_samples_give_no_interval(me, text):
    answer = report(me, text)
    assert answer["samples"] is None and answer["functions"][0]["self"]["high"] is None
    assert report(me, text, "--unit", "samples")["samples"] == answer["weight"]
    first, *stacks = me.cst("report", "-", "-o", "-", input=text).stdout.splitlines()
    assert first == "# unit=unknown 0" and sorted(stacks) == sorted(text.splitlines())


@pytest.mark.parametrize("periods, samples", [([("a", 500)] * 3 + [("b", 500)], 4),
                                              ([("a", 1), ("a", 1499), ("b", 500)], None)])
def test_the_periods_of_foldstacks_are_not_samples(me, periods, samples):
    folded = me.run(sys.executable, REPO / "scripts/foldstacks.py", input=perf_text(periods)).stdout
    answer = report(me, folded)
    assert (answer["samples"], answer["weight"], answer["event"]) == (samples, 2000, "cycles")
    assert answer["functions"][0]["self"]["share"] == 0.75


def test_speedscope_draws_nothing_for_the_header(me):
    me.cst("sample", "--off-cpu", "--", "sleep", 0.05)
    path = me.dir / "cst.folded"
    assert folded_header(path) and read_with_speedscope(path)[1] == read_folded(path)
