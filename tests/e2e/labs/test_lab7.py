"""Lab 7's claims fail on contrary measurements, and its checker refuses what is wrong."""
import sys

import pytest

LAB = "labs/07-when-does-a-profile-lie"
PRELUDE = """
import sys
sys.path[:0] = sys.argv[1:]
import claims
from measure import Counts, Profile
from scenes import Scene

scene = Scene("s", "", "", "f", "", "", "", "Truncated")
def seen(share, samples=400, notes=()):
    return Profile({"f": share}, {"f": 0.6}, samples, "perf_event", list(notes), "")
warning = seen(0, notes=["Truncated: 9 stacks"])
"""
CASES = {
    "lie(scene, seen(0), seen(0, 1600))": True,
    "lie(scene, seen(1), seen(0, 1600))": True,
    "lie(scene, seen(0.58), seen(0, 1600))": False,
    "lie(scene, seen(0), seen(0.6, 1600))": False,
    "lie(scene, seen(0, 4), seen(0, 16))": False,
    "lie(scene, seen(0), seen(0))": False,
    "warned(scene, warning, seen(0.6))": True,
    "warned(scene, seen(0), seen(0.6))": False,
    "warned(scene, warning, warning)": False,
    "mended(scene, seen(0.57))": True,
    "mended(scene, seen(0.3))": False,
    "counted(scene, Counts(100, 41, {'f': 0.6}))": True,
    "counted(scene, Counts(100, 99, {'f': 0.6}))": False,
    "jitter(Profile({'update_world': 0}, {'update_world': 0.6}, 60, 'perf_event', [], ''))": False,
}


def test_each_claim_can_hold_and_can_fail(me):
    script = PRELUDE + "".join(f"print(claims.{case}.holds)\n" for case in CASES)
    output = me.run(sys.executable, "-B", "-c", script, me.tree / LAB, me.tree / "labs").stdout
    assert dict(zip(CASES, (line == "True" for line in output.split()))) == CASES


@pytest.mark.parametrize("answer, hint", [
    ("seal_block 34", "That is the stage"), ("checksum 50", "not one of the stages"),
    ("seal_block", "Give a function"), ("seal_block nan", "Give a function")])
def test_the_checker_says_what_is_wrong(me, answer, hint):
    result = me.run(sys.executable, me.tree / LAB / "lab7.py", "--out", "out", "--check", answer,
                    status=1)
    assert hint in result.stdout and not (me.dir / "out/solved.json").exists()
