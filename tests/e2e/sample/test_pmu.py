"""Sampling on a machine that has a PMU, and samples that differ in weight, as those of cycles do.

tests/programs/fake_pmu.c stands in for the PMU. project/test_guest.py has an emulated one.
"""
import sys

import pytest

from support import REPO, read_folded, read_json, share_of
from support.formats import folded_header


@pytest.fixture
def pmu(program):
    return {"LD_PRELOAD": str(program("fake_pmu", "-shared", "-fPIC")), "FAKE_PMU_CLOCK": "1",
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def report(user, *arguments):
    return read_json(user.cst("report", *arguments, "--json").stdout)


def test_the_default_is_the_cpu_clock(user, program, pmu):
    user.need_perf_event()
    work = ["--", program("duty"), 50_000_000, 10]
    user.cst("sample", "-e", "cycles", "-o", "cycles.cst", *work, env=pmu)
    cycles = report(user, "cycles.cst")
    assert (cycles["event"], cycles["weight_unit"]) == ("cycles", "events") and cycles["samples"]
    user.cst("sample", "-o", "run.cst", *work, env=pmu)
    default = report(user, "run.cst")
    assert (default["event"], default["weight_unit"]) == ("cpu-clock", "ns")
    assert report(user, "run.cst", "--metric", "wall")["weight"] > default["weight"]


def test_requests_have_cpu_time_and_can_be_compared(me, pmu):
    me.need_perf_event()
    me.cst("sample", "-o", "run.cst", "--", sys.executable, "-B", REPO / "examples/shop.py",
           "threads", "--requests", 60, env=pmu)
    joined = ["run.cst", "--request-log", "requests.log", "--requests", "requests.csv"]
    assert report(me, *joined)["requests"]["cpu_ns"] > 0
    difference = me.cst("diff", *joined, "--before", "experiment=A", "--after", "experiment=B",
                        "--json").stdout
    assert read_json(difference)["total"]["unit"] == "ns of CPU time a request"


def test_unequal_periods_give_one_answer_in_every_format(me, page):
    """With a rate, the kernel steers the period of page faults as it does that of cycles."""
    me.need_perf_event()
    me.cst("sample", "-e", "minor-faults", "-F", 2000, "--summary", "s.json",
           *(f"-op.{ending}" for ending in ("folded", "pb.gz", "cst", "html")), "--",
           sys.executable, "-c", "for _ in range(20): bytearray(40 << 20)")
    live = read_json(me.dir / "s.json")
    top = live["functions"][0]
    stacks = read_folded(me.dir / "p.folded")
    assert folded_header(me.dir / "p.folded")["event"] == "minor-faults"
    assert sum(stacks.values()) == live["weight"] > live["samples"]
    assert share_of(stacks, top["name"]) == pytest.approx(top["total"]["share"])
    assert report(me, "p.folded")["functions"][0]["self"]["low"] is None

    assert report(me, "p.cst")["functions"][0]["self"] == pytest.approx(top["self"], abs=1e-4)
    from_pprof = report(me, "p.pb.gz")["functions"][0]["self"]
    assert from_pprof == pytest.approx(top["self"], abs=0.02)
    page.open(me.dir / "p.html")
    shown = page.js("""((selection) => selection.functions().sort((a, b) => b.self - a.self)
        .map((row) => selection.share(row.self, row.selfVariance))[0])(cst.viewer.selection)""")
    assert shown["value"] == pytest.approx(top["self"]["share"])
    assert shown["low"] == pytest.approx(top["self"]["low"], abs=0.02)
