"""A second run destroys nothing that a student or an instructor made."""
import sys

import pytest

from support import REPO, read_json

LAB = """
import sys
from labkit import LabError, predictions
from labkit.lab import main
predictions.can_ask = lambda: True

def body(lab):
    lab.predict_number("length", "How long?", "ms")
    lab.predict("model", "Which?", ["count", "trace"])
    if lab.quick:
        raise LabError("it failed")
main(1, "a lab", body)
"""
LABS = {"PYTHONPATH": str(REPO / "labs"), "PYTHONDONTWRITEBYTECODE": "1"}


def run_lab(me, typed, *options, status=0):
    me.run(sys.executable, "-c", LAB, "--out=out", *options, input=typed, env=LABS, status=status)


def test_predictions_outlast_failed_runs_and_runs_that_ask_nothing(me):
    run_lab(me, "5\ncount\n", "--quick", status=2)
    run_lab(me, "\ntrace\n")
    run_lab(me, "", "--no-predict")
    assert read_json(me.dir / "out/results.json")["predictions"] == {
        "length": "5 ms", "model": "trace"}
    assert '"count"' in (me.dir / "out/predictions.jsonl").read_text()


def test_results_without_a_log_of_predictions_are_kept(me):
    (me.dir / "out").mkdir()
    (me.dir / "out/results.json").write_text('{"predictions": {"model": "count"}}')
    for _ in range(2):
        run_lab(me, "", "--no-predict", "--quick", status=2)
    assert read_json(me.dir / "out/results.json.old") == {"predictions": {"model": "count"}}
    run_lab(me, "", "--no-predict")
    assert read_json(me.dir / "out/results.json")["predictions"] == {"model": "count"}


def test_lab_11_clears_only_what_it_wrote(me):
    (me.dir / "server").mkdir()
    for name in ("main.c", "fleet.db"):
        (me.dir / "server" / name).write_text("no database")
    me.run(sys.executable, "-c", "import pathlib, server; from labkit.lab import Lab\n"
           "with server.serving(Lab(11, pathlib.Path.cwd(), True, False)): pass",
           env={**LABS, "PYTHONPATH": f"{REPO}/labs:{REPO}/labs/11-what-was-the-fleet-doing"})
    assert (me.dir / "server/main.c").exists()


def test_an_edited_incident_is_kept(me):
    me.run(sys.executable, "-m", "drills", 42, "incident", env=LABS)
    (me.dir / "incident/stages.c").write_text("my fix")
    for _ in range(2):
        me.run(sys.executable, "-m", "drills", 42, "incident", env=LABS)
    assert (me.dir / "incident/stages.c.old").read_text() == "my fix"


def test_replaced_evidence_is_kept(me):
    home = me.dir / "lab-results/drill"
    home.mkdir(parents=True)
    (home / "current").write_text("16")
    for samples in (500, 7):
        (me.dir / "cpu.folded").write_text(f"t;serve;refresh_account {samples}\n")
        me.cst("drill", "attach", "cpu.folded")
    assert "500" in read_json(home / "16/hand-in.json.old")["evidence"]["cpu.folded"]


def test_a_sheet_that_was_edited_is_kept(me):
    if not (REPO / "instructors").exists():
        pytest.skip("the student bundle has no instructors' tools")
    (me.dir / "roster").write_text("s001\n")
    (me.dir / "secret").write_text("a secret for the tests")
    (me.dir / "sheet.csv").write_text("changed by hand")
    for _ in range(2):
        me.run(sys.executable, "-B", REPO / "instructors/grade.py", "seeds", "roster",
               "--secret", "secret", "-o", "sheet.csv")
    assert (me.dir / "sheet.csv.old").read_text() == "changed by hand"
