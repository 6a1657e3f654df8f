"""`cst annotate --why` on cyclelab's kernels. tests/acceptance/test_why.py has other programs."""
import pytest

from support import REPO, need_program
from support.why import ask_why, kinds_named, top_reason

# The cause, and millions of steps without the fix and with it: few, for Valgrind's sake.
KERNELS = {"chase": ("dcache-miss", 1, 16), "branch": ("branch-miss", 3, 8),
           "divide": ("busy-unit", 6, 12), "chain": ("dependency", 10, 24)}


def guilty_line(name):
    lines = (REPO / "labs/cyclelab/causes.c").read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if f" kernel_{name}(" in line)
    return 1 + next(i for i in range(start, len(lines)) if lines[i].endswith("/* the cause */"))


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernels_cause_is_found_on_its_line_and_goes_with_the_fix(ordinary, name):
    need_program("valgrind")
    ordinary.need_perf_event()
    kind, slow, fixed = KERNELS[name]
    command = (ordinary.cyclelab, "kernel", "--quiet", f"--name={name}")

    verdict, instructions = ask_why(ordinary, f"kernel_{name}", *command, f"--steps={slow}000000")
    assert top_reason(verdict) == (kind, guilty_line(name)), verdict
    assert top_reason(instructions[0])[0] == kind, instructions[0]

    verdict, instructions = ask_why(ordinary, f"kernel_{name}_fixed", *command, "--fixed",
                                    f"--steps={fixed}000000")
    assert "too few samples" not in verdict["summary"]
    assert kind not in kinds_named(instructions), verdict
