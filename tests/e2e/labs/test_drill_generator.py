"""Generated incidents are repeatable, tell nothing by their names, and really have their fault."""
import hashlib
import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import REPO, wait_until
from support.process import cpu_seconds
from drills.catalog import HEALTHY, KINDS, MECHANISMS, SHAPES
from drills.incident import draw
from drills.program import build, render

VARIANTS = [(kind, variant) for kind in KINDS for variant in MECHANISMS[kind]]


def run_for_cpu_time(program, seconds):
    with subprocess.Popen([program, "--seconds", "0", "--report"], cwd=program.parent,
                          stdout=subprocess.PIPE) as service:
        try:
            wait_until(lambda: cpu_seconds(service.pid) >= seconds, "its CPU time", timeout=60)
        finally:
            service.terminate()
        return service.stdout.read()


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """By (variant, fixed): each program's own report. Runs overlap, as most of them sleep."""
    top = tmp_path_factory.mktemp("drills")

    def run(kind, variant, fixed):
        program = build(draw(1, kind, variant), top / f"{variant}-{fixed}", fixed)
        before = set(program.parent.iterdir())
        seconds = "1.4" if kind in ("stall", "spin", "cpu-starved") and not fixed else "0.6"
        if variant == "rare_scan" and not fixed:  # work, which takes longer on a busy machine
            output = run_for_cpu_time(program, 1.0)
        else:
            output = subprocess.check_output([program, "--seconds", seconds, "--report"],
                                             cwd=program.parent, timeout=60)
        assert set(program.parent.iterdir()) == before
        return json.loads(output)

    cases = [(*each, fixed) for each in VARIANTS for fixed in (False, True)]
    cases += [(HEALTHY, shape, False) for shape in SHAPES]
    with ThreadPoolExecutor(4) as pool:
        return {case[1:]: pool.submit(run, *case) for case in cases}


def per_request(report, *keys):
    return sum(report[key] for key in keys) / max(report["requests"]["count"], 1)


@pytest.mark.parametrize("kind, variant", VARIANTS)
def test_the_fault_is_real(reports, tmp_path, kind, variant):
    """Only counts, CPU time and lower bounds on waits are compared: load cannot upset those."""
    if kind == "io" and variant != "slow_consumer":
        if subprocess.check_output(["stat", "-fc%T", tmp_path], text=True).strip() == "tmpfs":
            pytest.skip("the temporary directory is not on a disk")
    incident = draw(1, kind, variant)
    faulty, fixed = (reports[variant, side].result() for side in (False, True))
    culprit = faulty["stages"][incident.function]

    def grew(factor, *keys):
        return per_request(faulty, *keys) > factor * per_request(fixed, *keys)

    if kind in ("stall", "spin"):
        assert culprit["max_us"] > 50_000
        assert culprit["total_us"] / culprit["count"] < culprit["max_us"] / 3
    elif kind == "hot-code":
        assert grew(3, "user_us")
    elif kind == "syscalls":
        # What a call costs varies severalfold between machines; the honest work does not.
        assert grew(1.5, "user_us", "system_us") and faulty["system_us"] > 0
    elif kind == "page-faults":
        assert grew(10, "page_faults")
    elif kind == "cpu-starved":
        assert culprit["total_us"] > 1.5 * faulty["user_us"] and faulty["preemptions"] > 0
    elif variant == "slow_consumer":
        assert culprit["max_us"] > 5000
    else:
        assert grew(2, "sleeps")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_healthy_run_has_no_fault(reports, shape):
    incident, report = draw(1, HEALTHY, shape), reports[shape, False].result()
    assert render(incident) == render(incident, fixed=True)
    assert report["requests"]["count"] > 0
    assert report["page_faults"] < 1000 + 5 * report["requests"]["count"]
    assert per_request(report, "user_us", "system_us") < 2 * incident.interval_us


def test_seeds_mean_the_same_everywhere():
    drawn = repr([draw(seed) for seed in range(14)])
    assert hashlib.sha256(drawn.encode()).hexdigest()[:16] == "d51a45cb538a9077"


def test_neither_names_nor_order_tell_the_answer():
    incidents = [draw(seed) for seed in range(210)]
    culprits = {each.function for each in incidents}
    decoys = {stage.function for each in incidents for stage in each.stages
              if stage.function != each.function}
    assert len(culprits) > 150 and len(culprits & decoys) > 0.8 * len(culprits)
    places = [[stage.function for stage in each.stages].index(each.function) for each in incidents]
    assert max(map(places.count, places)) < len(places) / 4
    assert {(each.kind, each.variant) for each in incidents} == set(VARIANTS)
    for each in incidents:
        assert not re.search(rf"FAULTY|\bname_|{each.variant}|{each.kind}", render(each))


def test_it_runs_until_killed_and_still_reports(me):
    program = build(draw(2, HEALTHY), me.dir)
    service = me.start(program, "--seconds", 0, "--report")
    service.wait_for_threads(2)
    service.send_signal(signal.SIGTERM)
    service.wait()
    assert "requests" in json.loads(service.stdout)
    assert "usage" in me.run(program, "--seconds", "soon", status=2).stderr


def test_the_command_keeps_the_truth_apart(me):
    command, env = (sys.executable, "-m", "drills", 5, "out"), {"PYTHONPATH": str(REPO / "labs")}
    printed = me.run(*command, "--truth", "truth.json", env=env).stdout
    assert json.loads((me.dir / "truth.json").read_text())["function"] == draw(5).function
    assert draw(5).symptom in printed and draw(5).function not in printed
    assert "no variant 'x'" in me.run(*command, "--variant", "x", env=env, status=1).stderr
