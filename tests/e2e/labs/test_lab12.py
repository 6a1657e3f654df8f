"""Lab 12's claims can fail, and its checker wants the same output in half the time."""
import importlib
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from support import REPO

NAMES = ("loops", "claims", "task")
DIRECTORY = "labs/12-which-instruction-and-why"


@pytest.fixture(scope="module")
def lab():
    """Other labs have modules of the same names."""
    directories = [str(REPO / DIRECTORY), str(REPO / "labs")]
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", directories + sys.path):
        for name in NAMES:
            sys.modules.pop(name, None)
        return SimpleNamespace(**{name: importlib.import_module(name) for name in NAMES})


@pytest.mark.parametrize("load", ["mov (%rcx),%rax", "ldr x10, [x8]"])
@pytest.mark.parametrize("samples, holds", [((0, 1, 99), True), ((0, 90, 10), False),
                                            ((0, 0, 0), False)])
def test_skid_is_contradicted_by_samples_on_the_load(lab, load, samples, holds):
    code = [{"text": text, "line": line, "samples": count}
            for text, line, count in zip(("mov x1, x2", load, "add x0, x8"), (7, 7, 8), samples)]
    assert lab.claims.samples_skid(lab.loops.Loop(code, None, 7)).holds == holds


@pytest.mark.parametrize("kind, line, holds", [("dcache-miss", 7, True), ("dcache-miss", 8, False),
                                               ("dependency", 7, False), (None, 7, False)])
def test_a_cause_needs_the_right_kind_and_line(lab, kind, line, holds):
    loop = lab.loops.Loop([], kind and {"kind": kind, "line": line, "source": "static"}, 7)
    assert lab.claims.cause_is_found(lab.loops.KERNELS[0], loop).holds == holds


@pytest.mark.parametrize("cpu_ns, checksum, verdicts", [(30, "a", (True, True)),
                                                        (90, "a", (True, False)),
                                                        (30, "b", (False, True))])
def test_one_bad_fix_contradicts_the_claim(lab, cpu_ns, checksum, verdicts):
    slow, cost = lab.loops.Cost(100, 1, "a"), lab.loops.Cost
    costs = {"chase": (slow, cost(1, 1, "a")), "chain": (slow, cost(cpu_ns, 1, checksum))}
    claims = (lab.claims.fixes_agree, lab.claims.fixes_are_faster)
    assert tuple(claim(costs).holds for claim in claims) == verdicts


@pytest.mark.parametrize("printed, status, cpu_ns, says", [
    ("12", 0, 45, "Annotate it again"), ("12", 0, 60, "not half"), ("13", 0, 1, "other totals"),
    ("12", 139, 1, "status 139")])
def test_the_checker_wants_the_same_in_half_the_time(lab, printed, status, cpu_ns, says):
    original = [lab.task.Run("12", 0, 100), lab.task.Run("12", 0, 900)]
    mark = lab.task.judge(original, [lab.task.Run(printed, status, cpu_ns)] * 2)
    assert says in mark.explanation and mark.right == (cpu_ns == 45)


def test_the_checker_keeps_a_file_that_does_not_compile(me):
    source = me.dir / "out/exercise/rainfall.c"
    source.parent.mkdir(parents=True)
    source.write_text("int main(")
    result = me.run(sys.executable, me.tree / DIRECTORY / "lab12.py", "--out=out", "--check",
                    status=1)
    assert "does not compile" in " ".join(result.stdout.split())
    assert source.read_text() == "int main("
