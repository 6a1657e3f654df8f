"""cst diff as a command. tests/unit/profile/test_compare.c tries its statistics."""
import json
import random
from xml.etree import ElementTree

import pytest
from support import read_json

SHARES = {"parse": 0.3, "verify": 0.4, "query": 0.2, "log": 0.1}


def folded(user, name, samples, thread="server", **changes):
    (user.dir / name).write_text("".join(
        f"{thread};_start;main;{function} {round(share * samples)}\n"
        for function, share in {**SHARES, **changes}.items()))
    return name


def runs(user, name, count=6, samples=10_000, **changes):
    draw = random.Random(name)
    (user.dir / name).mkdir()
    for run in range(count):
        shares = {function: share * draw.gauss(1, 0.01)
                  for function, share in {**SHARES, **changes}.items()}
        folded(user, f"{name}/{run}.folded", samples, **shares)
    return name


def diff(user, *args):
    return json.loads(user.cst("diff", *args, "--json").stdout)


def changed(result):
    return {function["name"] for function in result["functions"] if function["significant"]}


def test_two_points_between_two_runs_are_no_evidence(me):
    result = diff(me, folded(me, "a", 20_000), folded(me, "b", 20_000, parse=0.32, verify=0.38))
    assert result["verdict"] == "no-evidence"
    assert "One run a side cannot show" in " ".join(result["notes"])
    parse = next(function for function in result["functions"] if function["name"] == "parse")
    assert (parse["before"], parse["after"]) == pytest.approx((0.30, 0.32))
    assert parse["low"] < 0 < 0.02 < parse["high"]
    assert changed(diff(me, "a", "b", "--allowance", 1)) == {"parse", "verify"}


def test_a_million_samples_show_one_point_whatever_the_program_is_called(me):
    result = diff(me, folded(me, "a", 1e6), folded(me, "b", 1e6, "new", parse=0.31, verify=0.39))
    assert result["verdict"] == "different"
    assert changed(result) == {"parse", "verify"}


def test_a_total_that_changed_alone_is_shown(me):
    result = diff(me, runs(me, "old"), runs(me, "new", samples=13_000))
    assert result["verdict"] == "different" and not changed(result)
    assert result["total"]["low"] < 3000 < result["total"]["high"]
    assert "the total rose" in result["headline"]
    single = diff(me, "old/0.folded", "new/0.folded")
    assert single["verdict"] == "no-evidence" and single["total"]["low"] is None
    assert "the total rose" in single["headline"]


def test_the_gate_fails_growth_and_not_a_fix(me):
    old, slow, fixed = runs(me, "old"), runs(me, "slow", log=0.2), runs(me, "fixed", verify=0.04)
    me.cst("diff", old, slow)
    failed = me.cst("diff", old, slow, "--fail-over", "5%", "-o", "out.json", status=1)
    assert "grew by" in failed.stderr
    assert read_json(me.dir / "out.json")["verdict"] == "different"
    me.cst("diff", old, slow, "--fail-over", 15)
    me.cst("diff", old, fixed, "--fail-over", 5)
    me.cst("diff", f"{old}/0.folded", f"{fixed}/0.folded", "--fail-over", 5)
    me.cst("diff", old, runs(me, "again"), "--fail-over", 0)
    moved = runs(me, "moved", log=0.2, verify=0.3)
    assert "log grew" in me.cst("diff", old, moved, "--fail-over", 5, status=1).stderr


def test_weights_that_are_not_samples_need_runs(me):
    old, new = runs(me, "old", samples=1e9), runs(me, "new", samples=1e9, log=0.3)
    pair = ("old/0.folded", "new/0.folded", "--unit", "ns")
    result = diff(me, *pair)
    assert result["verdict"] is None and "not samples" in result["headline"]
    assert {function["low"] for function in result["functions"]} == {None}
    assert "nan" not in me.cst("diff", *pair, "-o", "d.svg", "-o", "d.html").stdout
    assert "needs a verdict" in me.cst("diff", *pair, "--fail-over", 1, status=125).stderr
    assert "log" in changed(diff(me, old, new, "--unit", "ns"))


def test_a_total_of_nanoseconds_is_written_as_a_time(me):
    for name in ("old", "new"):
        (me.dir / f"{name}.folded").write_text("server;main 81500000\n")
    result = me.cst("diff", me.dir / "old.folded", me.dir / "new.folded", "--unit", "ns")
    assert "81.5 ms -> 81.5 ms a run" in result.stdout


def test_periods_are_not_taken_for_samples(me):
    pair = folded(me, "a", 2e9), folded(me, "b", 2e9, parse=0.32, verify=0.38)
    result = diff(me, *pair)
    assert result["verdict"] is None and "--unit samples" in " ".join(result["notes"])
    assert "taken for samples" not in " ".join(result["notes"])
    assert diff(me, *pair, "--unit", "samples")["verdict"] == "different"


def test_what_one_run_of_many_lacks_is_said(me):
    runs(me, "old")
    with open(me.dir / "old/4.folded", "a") as file:
        file.write("[lost] 77\n")
    notes = diff(me, "old", runs(me, "new"))["notes"]
    assert any("old/4.folded" in note and "77" in note for note in notes)


def test_a_directory_counts_each_run_once(me):
    runs(me, "old")
    (me.dir / "old/0.json").write_text("{}")
    (me.dir / "old/.hidden").write_text("x")
    result = diff(me, "old/", folded(me, "new", 10_000))
    assert (result["before"]["runs"], result["after"]["runs"]) == (6, 1)
    assert "0.json" in " ".join(result["notes"])


def test_names_stay_text(me):
    name = "<script>\x1b[2J&"
    shown = me.cst("diff", folded(me, "a", 10_000), folded(me, "b", 10_000, **{name: 0.5}),
                   "-o", "d.svg", "-o", "d.html").stdout
    assert "<script>\\x1b[2J&" in shown and "\x1b" not in shown
    assert "<script>" in "".join(ElementTree.parse(me.dir / "d.svg").getroot().itertext())


@pytest.mark.parametrize("args, status, words", [
    (["a"], 2, "two files or directories"),
    (["a", "a", "a"], 2, "in a directory"),
    (["a", "a", "--fail-over", "-1"], 2, "not a percentage"),
    (["a", "a", "--allowance", "0"], 2, "1 or more"),
    (["a", "a", "--per", "second"], 2, "has no times"),
    (["a", "a", "-o", "d.png"], 2, "cannot tell the format"),
    (["a", "missing", "--fail-over", "1"], 125, "missing"),
    (["a", "empty"], 125, "holds no runs"),
])
def test_mistakes_name_their_cause(me, args, status, words):
    folded(me, "a", 100)
    (me.dir / "empty").mkdir()
    assert words in me.cst("diff", *args, status=status).stderr


def test_a_fix_shows_between_two_timed_recordings(me):
    me.need_perf_event()
    for name, flags in (("old.cst", []), ("new.cst", ["--fix-hot-path"])):
        me.cst("sample", "-F", 4000, "-d", 60, "-o", name, "--", me.cyclelab, "service",
               "--requests=300", "--stall=none", "--quiet", "--output=truth.json", *flags)
    result = diff(me, "old.cst", "new.cst")
    assert result["verdict"] == "different" and result["before"]["spread"] == "slices"
    verify = next(each for each in result["functions"] if each["name"] == "verify_signature")
    assert verify["total"]["high"] < 0
    assert result["total"]["unit"] == "ns of CPU time a second"


def test_two_arms_of_one_recording_differ(ordinary):
    ordinary.need_perf_event()
    ordinary.cst("sample", "-F", 4000, "-o", "run.cst", "--", ordinary.cyclelab, "experiment",
                 "--requests=6000", "--table=requests.csv", "--output=truth.json")
    select = ("run.cst", "--requests", "requests.csv", "--before", "experiment=A", "--after")
    result = diff(ordinary, *select, "experiment=B")
    assert result["verdict"] == "different" and result["allowance"] == 1
    assert result["total"]["unit"] == "ns of CPU time a request"
    totals = [function["total"] for function in result["functions"]
              if function["total"]["significant"]]
    assert any(total["before"] < 0.005 for total in totals)
    assert any(total["after"] < 0.005 for total in totals)
    assert diff(ordinary, *select, "experiment=A")["verdict"] == "no-evidence"
    assert "B" in ordinary.cst("diff", *select, "experiment=C", status=2).stderr
