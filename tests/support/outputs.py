"""Every tool with every format that it writes, for tests of what can go wrong with an output."""
import os
import shutil

import pytest

from .stage import REPO
from .user import User

TARGET = ["--", "sh", "-c", ": > ran"]
# The words before the output's name, those after it, and the formats.
TOOLS = {
    "count": (["count", "-o"], TARGET, "txt csv json jsonl"),
    "intervals": (["count", "-I", "1s", "-o"], TARGET, "csv jsonl"),
    "sample": (["sample", "-o"], TARGET, "svg html pb.gz cst"),
    "trace": (["trace", "-e", "page-faults", "-o"], TARGET, "jsonl txt json cst"),
    "triage": (["triage", "-o"], TARGET, "html json txt cst"),
    "report": (["report", "-o"], ["run.cst"], "cst folded svg html pb.gz json"),
    "diff": (["diff", "-o"], ["run.cst", "run.cst"], "svg html json txt"),
    "annotate": (["annotate", "-o"], ["run.cst"], "html txt json afdo"),
    "agent": (["agent", "--db", "fleet.db", "--summary"], TARGET, "json"),
}
ALL = [(tool, ending) for tool, (_, _, endings) in TOOLS.items() for ending in endings.split()]
ONE_EACH = [(tool, endings.split()[0]) for tool, (_, _, endings) in TOOLS.items()]


def words(tool, output):
    before, after, _ = TOOLS[tool]
    return [*before, output, *after]


@pytest.fixture(scope="session")
def small_recording(stage):
    """A recording that anyone may read, beside its program and that program's source."""
    me = User(stage, os.geteuid())
    shutil.copy(REPO / "tests/programs/annotate_subject.c", me.dir / "subject.c")
    me.run("cc", "-O2", "-g", "-I", REPO / "tests/programs", "subject.c", "-o", "subject")
    me.cst("sample", "-F", 2000, "-o", "run.cst", "--", "./subject", 100)
    (me.dir / "run.cst").chmod(0o644)
    yield me.dir / "run.cst"
    me.close()


def check_full_disk(root, recording, tool, ending):
    """The disk has one page, which the earlier result takes."""
    root.need_perf_event()
    (root.dir / "disk").mkdir()
    if root.run("unshare", "-m", "mount", "-t", "tmpfs", "disk", "disk", status=None).returncode:
        pytest.skip("no mount namespace here")
    shutil.copy(recording, root.dir)
    name = f"disk/out.{ending}"
    script = (f"mount -t tmpfs -o size=$(getconf PAGESIZE) disk disk; echo earlier > {name};"
              '"$@"; status=$?; cp -r disk after; exit $status')
    result = root.run("unshare", "-m", "sh", "-c", script, "sh", root.bin / "cst",
                      *words(tool, name), status=125)
    assert f"cannot write {name}: No space left" in result.stderr
    assert contents(root.dir / "after") == {f"out.{ending}": "earlier\n"}


def check_unwritable(ordinary, recording, tool, ending):
    if tool == "trace":
        ordinary.need_perf_event()
    shutil.copy(recording, ordinary.dir)
    (ordinary.dir / "closed").mkdir()
    name = f"closed/out.{ending}"
    (ordinary.dir / name).write_text("earlier")
    (ordinary.dir / name).chmod(0o666)
    (ordinary.dir / "closed").chmod(0o555)
    result = ordinary.cst(*words(tool, name), status=125)
    (ordinary.dir / "closed").chmod(0o755)
    assert f"cannot write {name}: Permission denied" in result.stderr
    assert not (ordinary.dir / "ran").exists()
    assert contents(ordinary.dir / "closed") == {f"out.{ending}": "earlier"}


def check_size_limit(me, recording, tool, ending):
    """A write past `ulimit -f` raises a signal. Messages go through a pipe, which has no limit."""
    shutil.copy(recording, me.dir)
    (me.dir / "out").mkdir()
    name = f"out/out.{ending}"
    (me.dir / name).write_text("earlier")
    result = me.run("bash", "-o", "pipefail", "-c", '(ulimit -f 0; exec "$@") 2>&1 | cat', "bash",
                    me.bin / "cst", *words(tool, name), status=125)
    assert "cannot write" in result.stdout
    assert contents(me.dir / "out") == {f"out.{ending}": "earlier"}


def contents(directory):
    return {path.name: path.read_text(errors="replace") for path in directory.iterdir()}
