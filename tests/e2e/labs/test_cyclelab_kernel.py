"""Each of cyclelab's kernels names its guilty line, and its fix computes the same."""
import json
import signal

import pytest
from support import REPO

MASK = 2**64 - 1
each_kernel = pytest.mark.parametrize("name", ["chase", "branch", "divide", "chain"])


def kernel(user, name, steps, *options):
    return json.loads(user.run(user.cyclelab, "kernel", "--quiet", f"--name={name}",
                               f"--steps={steps}", *options).stdout)


@each_kernel
def test_the_fix_has_the_same_checksum_and_the_cause_is_on_its_line(me, name):
    steps = 1_100_003  # past the end of the input, and no multiple of the chains
    slow, fixed = kernel(me, name, steps), kernel(me, name, steps, "--fixed")
    assert slow["checksum"] == fixed["checksum"] != kernel(me, name, 5, "--fixed")["checksum"]
    assert (fixed["function"], fixed["cause"]) == (f"kernel_{name}_fixed", None)
    assert slow["cpu_per_step_ns"] == pytest.approx(slow["cpu_ns"] / steps, abs=1e-3)
    above = (REPO / slow["cause"]["file"]).read_text().splitlines()[:slow["cause"]["line"]]
    assert above[-1].endswith("/* the cause */")
    assert f" kernel_{name}(" in [line for line in above if line.startswith("KERNEL")][-1]


@pytest.mark.parametrize("steps", [1, 8, 1003])
def test_the_checksums_are_what_the_loops_say(me, steps):
    countdown, hashed = range(steps, 0, -1), 0
    for left in countdown:
        hashed = (hashed * 0x5851f42d4c957f2d + left) & MASK
    for name, expected in (("divide", sum(left // 7 for left in countdown)), ("chain", hashed)):
        assert int(kernel(me, name, steps, "--fixed")["checksum"], 16) == expected


def test_a_signal_ends_a_long_kernel(me):
    process = me.start(me.cyclelab, "kernel", "--name=chain", "--steps=1000000000000")
    process.wait_for_output("steps of chain")
    process.send_signal(signal.SIGTERM)
    process.wait(status=-signal.SIGTERM)
