"""cst annotate as a command: its targets, recordings, text, JSON and source files."""
import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from support import REPO, need_program, read_json, standard_error
from support.annotating import largest_difference, watch_with_both
from support.user import User

SOURCE = (REPO / "tests/programs/annotate_subject.c").read_text()


def line_of(mark):
    return 1 + SOURCE[:SOURCE.index(f"/* {mark} */")].count("\n")


@pytest.fixture(scope="module")
def recorded(stage):
    """A directory with run.cst and run.pb.gz, of a program whose source has been moved."""
    me = User(stage, os.geteuid())
    (me.dir / "src").mkdir()
    (me.dir / "src/subject.c").write_text(SOURCE)
    me.run("cc", "-O2", "-g", "-I", REPO / "tests/programs", "src/subject.c", "-o", "subject")
    me.cst("sample", "-F", 2000, "-o", "run.cst", "-o", "run.pb.gz", "-o", "run.folded",
           "--", "./subject", 450)
    shutil.rmtree(me.dir / "src")
    yield me.dir
    me.close()


def annotate(me, *args):
    return json.loads(me.cst("annotate", "--json", *args).stdout)


def test_a_command_keeps_its_output_and_status_and_its_time_is_placed(user, program):
    result = user.cst("annotate", "-o", "out.json", "-o", "out.txt", "--",
                      program("annotate_subject"), 300, 7, status=7)
    assert result.stdout == "churned\n" and "Wrote out.json, out.txt." in result.stderr
    found = read_json(user.dir / "out.json")
    [function] = found["functions"]
    assert function["name"] == "churn"
    assert sum(row["samples"] for row in found["instructions"]) == function["samples"] > 100
    hottest = function["lines"][0]
    assert (hottest["function"], hottest["line"]) == ("scramble", line_of("INLINED"))
    first = max(function["loops"], key=lambda loop: loop["samples"])
    assert abs(first["share"] - 0.75) < 0.03 + 5 * standard_error(0.75, function["samples"])
    row = max(found["instructions"], key=lambda row: row["samples"])
    assert [(call["function"], call["line"]) for call in row["inlined"]] == [
        ("churn", line_of("CALLER")), ("scramble", line_of("INLINED"))]
    assert row["reasons"] == [] and row["low"] < row["share"] < row["high"]
    assert "Samples skid" in (user.dir / "out.txt").read_text()


def test_a_running_process_is_annotated_without_perf_event(me, program):
    subject = me.start(program("annotate_subject"), 60000)
    found = annotate(me, "churn", "-p", subject.pid, "-d", "500ms", "--source", "fallback")
    assert found["source"] != "perf_event" and found["functions"][0]["samples"] > 0


def test_samples_agree_with_perf_annotate(me, program):
    me.need_perf_event()
    need_program("objdump")
    ours, theirs = watch_with_both(me, need_program("perf"), "churn",
                                   program("annotate_subject"), 450)
    assert min(sum(ours.values()), sum(theirs.values())) > 500
    assert set(theirs) <= set(ours)
    assert largest_difference(ours, theirs) < 5
    assert largest_difference(ours, dict(zip(list(theirs)[1:], theirs.values()))) > 5


def test_a_recording_and_its_pprof_agree_and_a_part_can_be_selected(me, recorded):
    whole = annotate(me, "churn", recorded / "run.cst")
    counts = [row["samples"] for row in whole["instructions"]]
    exported = annotate(me, recorded / "run.pb.gz")
    assert counts == [row["samples"] for row in exported["instructions"]]
    early, late = (annotate(me, "churn", recorded / "run.cst", cut, "300ms")["instructions"]
                   for cut in ("--to", "--from"))
    assert [a["samples"] + b["samples"] for a, b in zip(early, late)] == counts
    assert sum(row["samples"] for row in late) > 0


def test_without_source_there_are_still_lines_and_cold_code_is_folded(me, recorded):
    text = me.cst("annotate", recorded / "run.cst").stdout
    assert f"subject.c:{line_of('INLINED')}\n" in text
    assert f"scramble, inlined at subject.c:{line_of('CALLER')}" in text
    assert "--source-dir" in text and "cold instructions" in text and "\033" not in text
    everything = me.cst("annotate", "--all", recorded / "run.cst").stdout
    assert "cold instructions" not in everything
    for row in annotate(me, recorded / "run.cst")["instructions"]:
        assert f" {row['address']:x} " in everything


@pytest.mark.parametrize("encoding, line_end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"),
                                                ("cp1252", "\n")])
def test_source_stays_text_however_it_was_saved(me, recorded, encoding, line_end):
    edited = SOURCE.replace("/* INLINED */", "/* é\t\033[2J */").replace("\n", line_end)
    (me.dir / "subject.c").write_bytes(edited.encode(encoding))
    text = me.cst("annotate", recorded / "run.cst", "--source-dir", ".").stdout
    assert "(value | 3); /* é " in text and r"\x1b[2j */" in text.lower()
    assert not set(text) & set("\033\t\r") and "is newer than the binary" in text


def test_a_relative_path_starts_from_where_the_compiler_ran(me):
    for directory, text in (("build", SOURCE), (".", "/* another file */\n" * 200)):
        (me.dir / directory / "src").mkdir(parents=True)
        (me.dir / directory / "src/subject.c").write_text(text)
    me.run("cc", "-O2", "-g", "-I", REPO / "tests/programs", "src/subject.c", "-o", "subject",
           cwd=me.dir / "build")
    me.cst("annotate", "-o", "out.json", "--", "build/subject", 200)
    found = json.loads((me.dir / "out.json").read_text())
    assert any("INLINED" in (line["text"] or "") for line in found["functions"][0]["lines"])


def test_a_pipe_is_not_read_as_source_and_an_old_file_gets_no_warning(me, recorded):
    os.mkfifo(me.dir / "subject.c")
    arguments = recorded / "run.cst", "--source-dir", "."
    assert annotate(me, *arguments)["functions"][0]["lines"][0]["text"] is None
    (me.dir / "src").mkdir()
    (me.dir / "src/subject.c").write_text(SOURCE)
    os.utime(me.dir / "src/subject.c", (1, 1))
    found = annotate(me, *arguments)
    assert "INLINED" in found["functions"][0]["lines"][0]["text"]
    assert not any("newer" in note for note in found["notes"])


def on_a_terminal(command, columns, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    with subprocess.Popen(command, stdout=theirs, env={"TERM": "xterm", **environment}) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                shown += chunk
    assert process.returncode == 0
    return shown.decode()


def test_a_wide_terminal_has_source_beside_the_code(me, recorded):
    command = [me.bin / "cst", "annotate", recorded / "run.cst"]
    assert "\033[1;31m" in on_a_terminal(command, 80)
    for columns, beside in (80, False), (160, True):
        shown = on_a_terminal(command, columns, NO_COLOR="1")
        assert "\033" not in shown
        assert bool(re.search(r" [0-9a-f]{3,} [┌│└ ]+ \w.*subject\.c:", shown)) == beside


def test_a_binary_that_has_moved_is_found_and_another_build_refused(me, program):
    shutil.copy(program("annotate_subject"), me.dir / "subject")
    me.cst("sample", "-o", "run.cst", "--", "./subject", 60)
    (me.dir / "kept").mkdir()
    (me.dir / "subject").rename(me.dir / "kept/subject")
    shutil.copy(program("annotate_subject", "-O1"), me.dir / "subject")
    assert "build id" in me.cst("annotate", "churn", "run.cst", status=125).stderr
    for where in ("--binary", "kept/subject"), ("--symbols", "kept"):
        assert annotate(me, "churn", "run.cst", *where)["functions"][0]["samples"] > 0


def test_a_recording_of_python_says_where_the_interpreters_samples_went(me):
    python = ("/usr/bin/python3", "-c", "import time\nwhile time.process_time() < 0.4:\n"
              "    for i in range(9999): i * i")
    me.need_perf_event()
    me.cst("sample", "-o", "p.cst", "--", *python)
    result = me.cst("annotate", "_PyEval_EvalFrameDefault", "p.cst")
    assert "record with --native" in result.stdout + result.stderr
    me.cst("sample", "--native", "-o", "p.cst", "--", *python)
    assert "has no samples" not in me.cst("annotate", "_PyEval_EvalFrameDefault", "p.cst").stdout


def test_why_runs_nothing_for_a_recording(me, recorded):
    found = annotate(me, "--why", recorded / "run.cst")
    assert any("not simulated" in note for note in found["notes"])
    assert found["functions"][0]["verdicts"]
    assert {reason["source"] for row in found["instructions"] for reason in row["reasons"]} <= {
        "static"}


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "nothing to annotate"),
    (["churn"], 2, "nothing to annotate"),
    (["chrun", "run.cst"], 2, "churn"),
    (["churn", "missing.cst"], 125, "missing.cst"),
    (["run.folded"], 2, "no addresses"),
    (["churn", "./subject"], 2, "put -- before it"),
    (["run.cst", "-p", "1"], 2, "not both"),
    (["run.cst", "--", "true"], 2, "--why"),
    (["run.cst", "-F", "99"], 2, "for sampling"),
    (["run.cst", "-o", "out.svg"], 2, ".json"),
    (["run.cst", "--json", "-o", "run.cst"], 2, "is an input"),
    (["run.cst", "--source-dir", "nowhere"], 2, "nowhere"),
    (["--from", "1s", "--", "true"], 2, "select from a recording"),
    (["--", "no-such-command"], 127, "no-such-command"),
    (["churn", "--", "false"], 1, "cst annotate: "),
])
def test_bad_input_is_named(me, recorded, arguments, status, words):
    assert words in me.cst("annotate", *arguments, cwd=recorded, status=status).stderr
