"""Rosters, the rubric and batch marking, on made-up hand-ins. The guides make real ones."""
import csv
import dataclasses
import json
import re
import sys

import pytest

from support import REPO

if not (REPO / "instructors").exists():
    pytest.skip("the student bundle has no instructors' tools", allow_module_level=True)
sys.path[:0] = [str(REPO / "labs"), str(REPO / "instructors")]

from drills import DrillError, disguise, fix, handin, rubric, workspace  # noqa: E402
from grading import assign, roster, solution  # noqa: E402

SECRET = "a secret for the tests"


def made_up(seed, student="s001"):
    incident = disguise.incident_of(seed)
    number = int(seed.lstrip("g")) % 10**6
    after = {"requests": number, "per_s": 200, "mean_us": 300, "longest_us": 900, "cpu_us": 400,
             "served_us": disguise.owed_us(incident)}
    return handin.HandIn(
        seed, student, {"model": "count", "why": "it is the cheapest one", "time": ""},
        {"model": "sample", "kind": incident.kind, "function": incident.function},
        {"cpu.folded": f"t;serve;{incident.function} 500\n" * 5}, solution.model_diff(incident),
        {**after, "mean_us": 5000, "longest_us": 9000, "cpu_us": 5000}, after)


def lost(work):
    return {name for name, mark in rubric.mark(work).items() if not mark.earned}


def test_every_model_fix_applies_and_counts():
    by_variant = {disguise.incident_of(str(seed)).variant: str(seed) for seed in range(100)}
    assert len(by_variant) == 23
    for seed in by_variant.values():
        incident, work = disguise.incident_of(seed), made_up(seed)
        mended = fix.apply_diff(disguise.source(incident), work.diff)
        assert mended == disguise.source(incident, fixed=True)
        assert "fix" not in lost(work)


def test_each_part_can_be_lost_alone():
    work = made_up("16")
    assert not lost(work)
    for change, parts in (
            ({"prediction": {}}, {"prediction"}),
            ({"diagnosis": {**work.diagnosis, "kind": "spin"}}, {"kind"}),
            ({"evidence": made_up("23").evidence}, {"evidence_kind", "evidence_function"}),
            ({"after": work.before}, {"fix"}), ({"after": {**work.after, "per_s": 20}}, {"fix"}),
            ({"after": {**work.after, "served_us": 1}}, {"fix"}),
            ({"diff": made_up("23").diff}, {"fix"}), ({"diff": ""}, {"fix", "measured"})):
        assert lost(dataclasses.replace(work, **change)) == parts


@pytest.mark.parametrize("pattern, replacement, cause", [
    (r"REQUIRE\(write.*", r"; // \g<0>", "no longer writes"),
    (r"(interval_us = \d+)", r"\g<1>0", "rate"), (r"SERVE_US", "served_us += ", "counted"),
    (r"\Z", "// faster\n", "no code")])
def test_deleting_the_job_is_no_fix(pattern, replacement, cause):
    incident, work = disguise.incident_of("8"), made_up("8")
    original = disguise.source(incident)
    work.diff = fix.make_diff(original, re.sub(pattern, replacement, original))
    assert cause in fix.objection(incident, work)


def test_a_shortened_loop_of_writes_is_no_fix(tmp_path):
    incident, work = disguise.incident_of("8"), made_up("8")
    original = disguise.source(incident)
    changed = original.replace(f"i < {incident.function}_size", "i < 1")
    work.diff = fix.make_diff(original, changed)
    work.after = handin.figures(workspace.measure(incident, changed, tmp_path, 0.3))
    if "written_bytes" not in work.after:
        pytest.skip("this kernel has no /proc/self/io")
    assert "write all their data" in fix.objection(incident, work)


@pytest.mark.parametrize("data", [
    b"007\r\n\r\ns2\r\n", b"id\n7.0\nS2", "Name\tID\n\u00e9\t7\nb\ts2\n".encode("utf-16"),
    b'sep=;\nWeek 3;\n\nName;ID number\n"\xe9; a";="007"\nb, c;s2\n',
    b'\xef\xbb\xbfStudent,ID,SIS User ID\n  Points Possible,,\n'
    b'"a, b",1,7\nc,2,s2\n"Student, Test",3,'])
def test_a_roster_however_it_was_saved(tmp_path, data):
    (tmp_path / "roster").write_bytes(data)
    assert list(roster.read(tmp_path / "roster").students) == ["7", "s2"]


@pytest.mark.parametrize("data, cause", [
    (b"", "no students"), (b"a\nb\nA\n", "lines 1 and 3"), (b"a,1\nb,2\n", "--column"),
    (b"id,x\na,1\n,2\n", "line 3"), (b"id\n1.23E+11\n", "rounded"), (b"PK\3\4", "Save it as CSV"),
    (b'id\n"a\nb\n', "quotes")])
def test_a_doubtful_roster_is_refused(tmp_path, data, cause):
    (tmp_path / "roster").write_bytes(data)
    with pytest.raises(DrillError, match=cause):
        roster.read(tmp_path / "roster")


def test_seeds_are_stable_and_differ_by_secret_round_and_student():
    assert assign.seed_for(SECRET, 1, "s001") == "g561453101877"
    assert len({assign.seed_for(secret, number, student) for secret in (SECRET, "another")
                for number in (1, 2) for student in ("s001", "s002")}) == 8


def test_a_directory_with_everything_that_goes_wrong(me):
    students = [f"s{number:03}" for number in range(1, 11)]
    work = {each: made_up(assign.seed_for(SECRET, 1, each), each) for each in students}
    work["s001"].prediction["why"] = "a b c d;=cmd()\ud800"
    work["s003"] = dataclasses.replace(work["s001"], student="s003")
    work["s004"] = made_up(assign.seed_for(SECRET, 2, "s004"), "s004")
    work["s005"].evidence = work["s001"].evidence
    work["s006"].diff = ""
    work["s007"].student = "typo"
    work["s001"].diagnosis["kind"] = work["s001"].diagnosis["kind"].upper() + ". "
    work["stray"] = made_up("1", "=1+1")
    work["again/s008"] = work["s008"]
    work["again/s009"] = dataclasses.replace(work["s009"], hints=1)
    del work["s002"]
    for name, each in work.items():
        handin.save(each, me.dir / f"in/{name}.json")
    good = json.loads((me.dir / "in/s010.json").read_text())
    (me.dir / "in/s010.json").write_text(json.dumps(good), encoding="utf-16")
    bad = ["", "[" * 10**5, "[]", *(json.dumps({**good, key: value}) for key in good
                                    for value in (None, [1], {"a": float("nan")}))]
    for number, text in enumerate(bad):
        (me.dir / f"in/bad{number}").write_text(text)
    (me.dir / "roster").write_text("\n".join(students))
    (me.dir / "secret").write_text(f"{SECRET}\r\n")

    me.run(sys.executable, "-B", REPO / "instructors/grade.py", "marks", "roster", "in",
           "--secret", "secret", "-o", "marks.csv")
    with open(me.dir / "marks.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["student"], row["status"], bool(row["total"])) for row in rows] == [
        ("s001", "graded", True), ("s002", "missing", False), ("s003", "copied", False),
        ("s004", "wrong-seed", False), ("s005", "copied", True), ("s006", "incomplete", True),
        ("s007", "graded", True), ("s008", "graded", True), ("s008", "duplicate", False),
        ("s009", "duplicate", True), ("s009", "duplicate", True), ("s010", "graded", True),
        *[("", "corrupt", False)] * len(bad), ("'=1+1", "unknown", False)]
    assert all(row["reason"] for row in rows if row["status"] != "graded")
    assert int(rows[0]["total"]) == sum(int(rows[0][name]) for name in rubric.POINTS)
    assert ";'=cmd" in rows[0]["predicted"] and rows[0]["kind"] == "2"
