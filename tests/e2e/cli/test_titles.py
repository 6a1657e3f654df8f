"""A file that is made to be shared holds none of the command's arguments."""
import gzip
import sqlite3
from contextlib import closing

import pytest
from support import read_json

SECRET = "hunter2"
FORMATS = {
    "count": "txt csv json jsonl",
    "sample": "folded json svg html pb.gz",
    "trace": "txt jsonl json",
    "triage": "txt json html",
    "annotate": "txt json html",
    "report": "folded json svg html pb.gz",
    "diff": "txt json svg html",
}


@pytest.fixture
def command(program):
    return "--", "sh", "-c", f'exec "$0" 100 # {SECRET}', program("annotate_subject"), SECRET


def outputs(tool):
    return [word for ending in FORMATS[tool].split() for word in ("-o", f"{tool}.{ending}")]


def files_with(user, tool, text):
    """The endings of those of the tool's files that hold the text."""
    def content(ending):
        data = (user.dir / f"{tool}.{ending}").read_bytes()
        return gzip.decompress(data) if ending.endswith("gz") else data
    return {ending for ending in FORMATS[tool].split() if text.encode() in content(ending)}


@pytest.mark.parametrize("tool", ["count", "sample", "trace", "triage", "annotate"])
def test_files_and_json_have_no_arguments(ordinary, command, tool):
    ordinary.cst(tool, *outputs(tool), *command)
    assert not files_with(ordinary, tool, SECRET)
    ordinary.cst(tool, "--title", "night </job>", *outputs(tool), *command)
    assert not files_with(ordinary, tool, SECRET)
    assert files_with(ordinary, tool, "night ") >= (
        set(FORMATS[tool].split()) & {"json", "svg", "html", "pb.gz"})
    assert SECRET in ordinary.cst(tool, *command).stderr


def test_the_next_command_has_a_placeholder_except_on_the_terminal(me, command):
    shown = me.cst("triage", "-o", "out.json", *command).stderr
    result = read_json(me.dir / "out.json")
    assert result["target"] == "sh" and result["next"].endswith(" -- COMMAND")
    assert "COMMAND" not in shown and SECRET in shown


def test_the_reason_for_a_refused_event_has_no_arguments(ordinary, program):
    probe = f"uprobe:{program('annotate_subject')}:main"
    ordinary.cst("count", "-e", f"task-clock,{probe}", "-o", "out.json", "--", "true", SECRET)
    assert SECRET not in (ordinary.dir / "out.json").read_text()


def test_the_agent_stores_no_arguments(me, command):
    me.cst("agent", "--db", "fleet.db", "--summary", "out.json", "-F", 500, *command)
    assert read_json(me.dir / "out.json")["samples"]
    assert not [path for path in me.dir.iterdir() if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("has_shared_title", [True, False])
def test_what_is_made_from_a_recording_has_no_arguments(me, command, has_shared_title):
    me.cst("sample", "-o", "run.cst", *command)
    if not has_shared_title:
        with closing(sqlite3.connect(me.dir / "run.cst")) as db:
            db.execute("ALTER TABLE run RENAME COLUMN shared_title TO unknown")
    assert SECRET in me.cst("report", "run.cst", "-o", "part.cst").stdout
    for recording in "run.cst", "part.cst":
        for tool, inputs in ("report", 1), ("annotate", 1), ("diff", 2):
            me.cst(tool, *outputs(tool), *[recording] * inputs)
            assert not files_with(me, tool, SECRET)
        assert read_json(me.dir / "report.json")["title"] == "sh"


def test_a_recording_keeps_its_title_and_an_export_may_take_another(me, command):
    me.cst("sample", "--title", "night job", "-o", "run.cst", *command)
    me.cst("report", "run.cst", *outputs("report"))
    assert files_with(me, "report", "night job") == {"json", "svg", "html", "pb.gz"}
    me.cst("report", "--title", "day job", "--annotate", "run.cst", "-o", "page.html")
    for page in "page.html", "page.code.html":
        assert "<title>day job" in (me.dir / page).read_text()
    me.cst("diff", "--title", "day job", *outputs("diff"), "run.cst", "run.cst")
    assert files_with(me, "diff", "day job") >= {"json", "svg", "html"}


def test_a_running_process_keeps_its_command_line_to_itself(me):
    process = me.start("sh", "-c", "while :; do :; done", SECRET)
    me.cst("triage", "-p", process.pid, "-d", "200ms", "-o", "run.cst", *outputs("triage"))
    me.cst("report", "run.cst", *outputs("report"))
    assert not files_with(me, "triage", SECRET) and not files_with(me, "report", SECRET)
