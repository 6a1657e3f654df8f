"""A cut through the matrix of tests/support/faults.py, which tests/acceptance plays in full."""
import pytest

from support import read_json
from support.faults import FAULTS, TOOLS, Case, run_case

CASES = [Case(*row.split()) for row in """
    exit             count     fallback    attach
    die              triage    perf_event  launch
    exec             sample    fallback    launch
    forks            agent     perf_event  attach
    threads          trace     perf_event  launch
    truncate         sample    perf_event  launch
    marks            record    perf_event  attach
    preload          metrics   perf_event  launch
    sigint           annotate  fallback    attach
    sigterm          wall      fallback    attach
    sigkill          probe     perf_event  attach
    sigkill          metrics   fallback    launch
    few_descriptors  count     fallback    attach
    no_descriptors   sample    perf_event  launch
    no_descriptors   annotate  fallback    launch
    memlock          agent     perf_event  launch
    """.strip().splitlines()]


def test_the_cut_has_every_fault_and_every_tool():
    assert {case.fault for case in CASES} == set(FAULTS)
    assert {case.tool for case in CASES} == set(TOOLS)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_fault_harms_nothing_and_leaves_nothing(request, program, case):
    run_case(request.getfixturevalue("root" if case.tool == "probe" else "ordinary"), program, case)


def test_throttling_is_counted_and_said(root, program):
    """This tracepoint counts nanoseconds, so each hit overflows until the kernel steps in."""
    root.need_tracepoints()
    for cue in ("go", "end"):
        (root.dir / cue).touch()
    result = root.cst("sample", "-e", "sched:sched_stat_runtime", "-c", 2, "--call-graph", "none",
                      "--summary", "summary.json", "--", program("fault_subject"), "nothing",
                      status=7)
    assert read_json(root.dir / "summary.json")["throttled"] > 0
    assert "The kernel throttled sampling" in result.stderr and "unharmed" in result.stdout
