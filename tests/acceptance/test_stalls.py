"""Every stall of the workload is found, within 5 ms of its own measure. A healthy run has none."""
import pytest

from support import read_json, read_jsonl


def run_service(user, *options):
    user.need_perf_event()
    user.cst("trace", "--stalls", "200ms", "-o", "t.jsonl", "--", user.cyclelab, "service",
             "--quiet", "--output=truth.json", *options)
    return read_jsonl(user.dir / "t.jsonl"), read_json(user.dir / "truth.json")["stalls"]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("mode", ["sleep", "spin", "both"])
def test_every_stall_is_found(user, figure, mode, seed):
    found, truths = run_service(user, f"--stall={mode}", f"--seed={seed}")
    assert len(found) == len(truths) > 0
    truths.sort(key=lambda truth: truth["time_ns"])
    assert [stall["tid"] for stall in found] == [truth["tid"] for truth in truths]
    worst_ns = max(abs(stall[key] - truth[key]) for stall, truth in zip(found, truths)
                   for key in ("time_ns", "duration_ns"))
    figure("largest error in a stall's start or length", f"{worst_ns / 1e6:.3f} ms")
    assert worst_ns <= 5e6


@pytest.mark.parametrize("option", ["--stall=none", "--fix-pool"])
def test_a_healthy_run_has_none(user, option):
    assert run_service(user, option) == ([], [])
