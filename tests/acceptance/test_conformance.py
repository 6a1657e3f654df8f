"""100,000 system calls under each tool without perf_event, and with cst stopped and killed."""
import pytest

from support.conformance import TOOLS, calls_made, start_tool, suspend_and_kill

CALLS = 100_000


def test_alone(ordinary, program, figure):
    calls = calls_made(ordinary.run(program("conformance"), CALLS, timeout=900).stdout)
    figure("calls, none wrong", f"{sum(calls.values())} of {len(calls)} kinds")


@pytest.mark.parametrize("tool", TOOLS)
def test_under_a_tool(ordinary, program, figure, tool):
    cst = start_tool(ordinary, program, tool, "--", program("conformance"), CALLS)
    calls = sum(calls_made(cst.wait(timeout=900).stdout).values())
    figure("calls, none wrong", calls)
    assert calls >= CALLS


@pytest.mark.parametrize("tool", TOOLS)
def test_with_cst_suspended_and_killed(ordinary, program, figure, tool):
    calls = suspend_and_kill(ordinary, program, tool, rounds=200, seed=2)
    figure("calls during 200 kills, none wrong", sum(calls.values()))
