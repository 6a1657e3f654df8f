"""An output that cannot be written. tests/acceptance repeats the tables for every format."""
import os
import shutil
import signal

import pytest

from support import outputs
from support.outputs import ONE_EACH, TARGET, contents


@pytest.mark.parametrize("tool, ending", ONE_EACH)
def test_a_full_disk_is_named_and_spares_the_earlier_result(root, small_recording, tool, ending):
    outputs.check_full_disk(root, small_recording, tool, ending)


@pytest.mark.parametrize("tool, ending", ONE_EACH)
def test_an_unwritable_directory_is_known_before_the_run(ordinary, small_recording, tool, ending):
    outputs.check_unwritable(ordinary, small_recording, tool, ending)


@pytest.mark.parametrize("tool, ending", [("report", "cst"), ("diff", "svg"), ("count", "txt")])
def test_a_limit_on_file_size_is_a_full_disk(me, small_recording, tool, ending):
    outputs.check_size_limit(me, small_recording, tool, ending)


PRINTING = [["count", "-o", "-", *TARGET], ["triage", "-o", "/dev/stdout", *TARGET],
            ["report", "run.cst"], ["diff", "run.cst", "run.cst"], ["annotate", "run.cst"]]


def with_stdout(me, redirection, words, **options):
    return me.run("bash", "-c", f'exec "$@" {redirection}', "bash", me.bin / "cst", *words,
                  **options)


@pytest.mark.parametrize("words", PRINTING, ids=lambda words: words[0])
def test_a_full_standard_output_is_a_failure(me, small_recording, words):
    shutil.copy(small_recording, me.dir)
    assert "No space left" in with_stdout(me, "> /dev/full", words, status=125).stderr


@pytest.mark.parametrize("tool, status", [
    ("count", 0), ("sample", 125), ("triage", 125),
    ("report", -signal.SIGPIPE), ("diff", -signal.SIGPIPE), ("annotate", -signal.SIGPIPE)])
def test_a_closed_pipe_does_not_cost_the_files(me, small_recording, tool, status):
    shutil.copy(small_recording, me.dir)
    reader, writer = os.pipe()
    os.close(reader)
    command = ["--", "sh", "-c", 'exec "$0" 50 > /dev/null', small_recording.with_name("subject")]
    rest = command if status >= 0 else outputs.TOOLS[tool][1]
    name = "out.json" if tool in ("count", "triage") else "out.html"
    with_stdout(me, f">&{writer}", [tool, "-o", "-", "-o", name, *rest], status=status,
                pass_fds=[writer])
    os.close(writer)
    assert set(os.listdir(me.dir)) == {"run.cst", name}


def test_a_trace_that_cannot_be_written_lets_the_command_finish(me):
    me.need_perf_event()
    me.cst("trace", "-e", "page-faults", "-o", "/dev/full", "--summary", "out.json",
           "--", "sh", "-c", "sleep 1; : > finished", status=125)
    assert set(os.listdir(me.dir)) == {"finished", "out.json"}


def test_a_descriptor_for_reading_is_known_before_the_run(me):
    result = with_stdout(me, "1< /dev/null", ["count", "-o", "-", *TARGET], status=125)
    assert "only for reading" in result.stderr and not os.listdir(me.dir)


@pytest.mark.parametrize("line", [
    "report a.txt -o a.txt",
    "report a.txt -o link.txt",
    "report - -o a.txt < a.txt",
    "report run.cst.partial -o run.cst",
    "diff a.txt runs/1.txt -o a.txt",
    "diff a.txt runs -o runs/1.txt",
    "annotate run.cst.partial --json -o run.cst.partial",
    "annotate run.cst.partial --requests a.txt -o a.txt",
    "report run.cst.partial -o new.cst -o link.cst",
    "sample -o program -- ./program",
    "count -o a.txt -- wc link.txt",
    "count -o a.txt -- wc < a.txt",
    "triage -o a.txt -- dd if=a.txt",
    "agent --db a.txt --summary ./a.txt -- true",
])
def test_an_input_is_never_the_output(me, small_recording, line):
    (me.dir / "runs").mkdir()
    for name in "a.txt", "runs/1.txt":
        (me.dir / name).write_text("main;work 5\n")
    (me.dir / "link.txt").symlink_to("a.txt")
    (me.dir / "link.cst").symlink_to("run.cst.partial")
    shutil.copy(small_recording, me.dir / "run.cst.partial")
    shutil.copy(shutil.which("true"), me.dir / "program")

    def files():
        return {path: path.read_bytes() for path in me.dir.rglob("*") if path.is_file()}
    before = files()
    result = me.run("sh", "-c", f'exec "$0" {line}', me.bin / "cst", status=2)
    assert "is an input" in result.stderr and files() == before


@pytest.mark.parametrize("words", [["report", "bad.txt"], ["diff", "bad.txt", "bad.txt"],
                                   ["annotate", "bad.txt"], ["triage", "--", "./absent"]],
                         ids=lambda words: words[0])
def test_a_failed_run_spares_the_earlier_result(me, words):
    for name in "bad.txt", "out.html":
        (me.dir / name).write_text("earlier")
    assert me.cst(words[0], "-o", "out.html", *words[1:], status=None).returncode
    assert contents(me.dir) == {"bad.txt": "earlier", "out.html": "earlier"}
