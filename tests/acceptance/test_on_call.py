"""Lab 16's exercise and drills, on each service that is installed. test_labs.py runs the lab."""
import re
from pathlib import Path

import pytest
from support import REPO, read_json
from support.chapters import blocks_of, copy_of_checkout, run_block
from oncall.judge import judge
from oncall.scene import ORIGINALS
from oncall.services import SCENES


def installed(name):
    if not SCENES[name].program():
        pytest.skip(f"{SCENES[name].package} is not installed")
    return SCENES[name]


def test_the_solution_fixes_every_service(me, figure):
    checkout = copy_of_checkout(me)
    me.run("make", "exercise-16", cwd=checkout)
    for block in blocks_of(REPO / "instructors/solutions/lab-16.md"):
        run_block(me, block, checkout, {})
    for stage in read_json(checkout / "lab-results/lab-16/check.json")["stages"]:
        figure(stage["name"], stage["message"])
        assert stage["status"] == ("passed" if SCENES[stage["name"]].program() else "not run")


@pytest.mark.parametrize("name, old, new, message", [
    ("redis", 'len(ask("KEYS session:*"))', "150 // 2", "there are"),
    ("nginx", "gzip on", "gzip off", "The response has"),
    ("nginx", "sendfile on", "return 200 ok", "not stock.csv"),
    ("nginx", "gzip on", "gzip maybe", "does not start"),
    ("postgres", "render_statement(1)", "'none'", "did not file"),
    ("postgres", "UPDATE", "-- UPDATE", "balance is wrong"),
    ("postgres", "COMMIT;", "", "does not commit"),
    ("python", "in items)", "in items[:1])", "total is wrong"),
    ("python", "import socket\n", "import socket  # faster\n", "a third of the p50")])
def test_what_is_no_fix_is_refused(tmp_path, name, old, new, message):
    kind = installed(name)
    (tmp_path / kind.file).write_text((ORIGINALS / kind.file).read_text().replace(old, new))
    judged = judge(kind, tmp_path / kind.file, 1)
    assert not judged.is_fixed and message in judged.message


@pytest.mark.parametrize("name", SCENES)
def test_a_drill_starts_is_solved_and_leaves_nothing(ordinary, name):
    kind = installed(name)
    pid = re.search(r"pid (\d+)", ordinary.cst("drill", "start", name, "-d", "60").stdout)[1]
    try:
        directory = Path(f"/proc/{pid}/cwd").readlink()
        answer = ("drill", "answer", "--model", kind.models[0], "--kind", kind.kinds[0])
        assert "Not yet" in ordinary.cst(*answer, "--function=main", status=1).stdout
        assert "Solved" in ordinary.cst(*answer, "--function", kind.functions[0]).stdout
    finally:
        assert "Stopped" in ordinary.cst("drill", "stop").stdout
    assert not directory.exists() and not Path(f"/proc/{pid}").exists()
