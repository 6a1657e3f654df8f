"""No run destroys another's result. tests/unit/base/test_outfile.c has the rules one by one."""
import json
import shutil
import signal

import pytest
from support import read_json, wait_until
from support.outputs import ONE_EACH, words

WAITS = ["--", "sh", "-c", ": > waiting; until [ -e go ]; do sleep 0.02; done"]


@pytest.mark.parametrize("tool, ending", ONE_EACH)
def test_the_replaced_file_is_kept(me, small_recording, tool, ending):
    me.need_perf_event()
    shutil.copy(small_recording, me.dir)
    (me.dir / f"out.{ending}").write_text("earlier")
    me.cst(*words(tool, f"out.{ending}"))
    assert (me.dir / f"out.{ending}.old").read_text() == "earlier"


@pytest.mark.parametrize("run", [["sample", "-F", 1, "-o", "out.html", "--", "true"],
                                 ["count", "-o", "out.html", "--", "false"]], ids=str)
def test_empty_or_failed_runs_in_a_row_delete_nothing(me, run):
    (me.dir / "out.html").write_text("earlier")
    for _ in range(3):
        me.cst(*run, status=None)
    assert (me.dir / "out.html.old").read_text() == "earlier"


def test_an_empty_run_keeps_the_default_file(me):
    (me.dir / "cst.folded").write_text("job;main;work 5000\n")
    me.cst("sample", "-F", 1, "--", "true")
    assert (me.dir / "cst.folded.old").read_text() == "job;main;work 5000\n"


@pytest.mark.parametrize("run", [["sample", "-o", "out.cst"], ["trace", "-o", "out.jsonl"],
                                 ["count", "-I", "50", "-o", "out.csv"]], ids=str)
def test_a_second_run_is_refused_before_it_starts(user, run):
    first = user.start_cst(*run, *WAITS)
    wait_until((user.dir / "waiting").exists)
    assert "writing it already" in user.cst(*run, "--", "touch", "ran", status=125).stderr
    (user.dir / "go").touch()
    first.wait()
    assert {path.name for path in user.dir.iterdir()} == {run[-1], "waiting", "go"}


def test_overlapping_runs_both_keep_their_results(me):
    first = me.start_cst("count", "--title", "slow", "-o", "out.json", *WAITS)
    wait_until((me.dir / "waiting").exists)
    me.cst("count", "--title", "quick", "-o", "out.json", "--", "touch", "go")
    first.wait()
    assert {read_json(me.dir / name)["target"] for name in ("out.json", "out.json.old")} == {
        "slow", "quick"}


def test_a_crashed_recording_outlives_a_mistyped_command_and_a_good_run(me):
    def title_of(name):
        result = me.cst("report", "--info", "--json", name, status=None)
        return not result.returncode and json.loads(result.stdout)["title"]
    crashing = me.start_cst("sample", "-o", "run.cst", "--", "sleep", "100")
    wait_until(lambda: title_of("run.cst.partial"))
    crashing.send_signal(signal.SIGKILL)
    crashing.popen.wait()
    wait_until(lambda: len(crashing.members()) <= 1)
    before = (me.dir / "run.cst.partial").read_bytes()
    me.cst("sample", "-o", "run.cst", "--", "./mistyped", status=127)
    assert (me.dir / "run.cst.partial").read_bytes() == before
    me.cst("sample", "-o", "run.cst", "--", "true")
    assert (title_of("run.cst"), title_of("run.cst.partial.old")) == ("true", "sleep 100")


def test_a_backup_is_no_run_of_a_directory(me):
    (me.dir / "runs").mkdir()
    for name in "runs/1", "runs/1.old", "other":
        (me.dir / name).write_text("main;work 500\n")
    assert "such as 1.old" in me.cst("diff", "runs", "other").stdout
