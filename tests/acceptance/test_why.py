"""`cst annotate --why` on small programs with one known cause each, and on their fixes, as two
compilers build them."""
import re
import subprocess

import pytest

from support import REPO, need_program
from support.why import ask_why, kinds_named, top_reason

SOURCE = REPO / "tests/programs/slow_loops.c"
CAUSES = {
    "list_walk": "dcache-miss", "gather": "dcache-miss", "by_columns": "dcache-miss",
    "probe": "dcache-miss", "huge_body": "icache-miss",
    "filter": "branch-miss", "search": "branch-miss", "dispatch": "branch-miss",
    "modulo": "busy-unit", "roots": "busy-unit",
    "short_list_walk": "dependency", "power": "dependency", "real_sum": "dependency",
    "lcg": "dependency", "crc": "dependency",
}
# What each must not be blamed for. Valgrind counts plenty of it in by_rows, stream and
# patterned_filter.
INNOCENT = {
    "by_rows": "dcache-miss", "stream": "dcache-miss", "short_list_walk": "dcache-miss",
    "sorted_filter": "branch-miss", "patterned_filter": "branch-miss",
    "sorted_dispatch": "branch-miss", "mask": "busy-unit", "small_body": "icache-miss",
}
# clang 14 gives the guilty instruction of these no line.
MAY_LACK_A_LINE = {"dispatch", "roots"}
BUILDS = ["gcc -O2", "clang -O3"]


@pytest.fixture(scope="module", params=BUILDS)
def slow_loops(request, stage):
    compiler, level = request.param.split()
    path = stage.new_directory() / "slow_loops"
    subprocess.run([need_program(compiler), level, "-g", "-o", path, SOURCE, "-lm"], check=True)
    return path


def ask(user, program, name):
    need_program("valgrind")
    user.need_perf_event()
    return ask_why(user, re.sub("^(short|sorted|patterned)_", "", name), program, name)


def guilty_line(name):
    lines = SOURCE.read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if re.search(rf" /\*.* {name} ", line))


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_is_found_on_its_line(me, slow_loops, name):
    verdict, _ = ask(me, slow_loops, name)
    lines = [guilty_line(name)] + [None] * (name in MAY_LACK_A_LINE)
    assert top_reason(verdict) in [(CAUSES[name], line) for line in lines], verdict


@pytest.mark.parametrize("name", INNOCENT)
def test_a_cause_that_is_absent_is_not_blamed(me, slow_loops, name):
    verdict, instructions = ask(me, slow_loops, name)
    assert INNOCENT[name] not in kinds_named(instructions), verdict
