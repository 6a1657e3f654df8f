"""`cst triage` names the kind and function of incidents that it has never seen, without root.

For tuning: DRILL_SEED (the first; keep below 1000), DRILL_KINDS (with commas), DRILL_INCIDENTS
and DRILL_HEALTHY (how many).
"""
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support import REPO, read_json
from drills.catalog import HEALTHY, KINDS
from drills.incident import draw
from drills.program import build

FIRST_SEED = int(os.environ.get("DRILL_SEED", 1000))
CHOSEN_KINDS = os.environ.get("DRILL_KINDS", ",".join(KINDS)).split(",")


def seeds(variable, default):
    return range(FIRST_SEED, FIRST_SEED + int(os.environ.get(variable, default)))


def first_findings(user, incidents):
    """(kind, function) for each incident. No compiler runs while one is measured."""
    user.need_perf_event()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        programs = list(pool.map(
            lambda each: build(each, REPO / "build/drills" / f"{each.kind}-{each.seed}"),
            incidents))
    answers = []
    for program in programs:
        copy = shutil.copy(program, user.dir)
        user.cst("triage", "--json", "-o", "findings.json", "--", copy)
        findings = read_json(user.dir / "findings.json")["findings"]
        answers.append((findings[0]["kind"], findings[0]["function"]) if findings
                       else (HEALTHY, None))
        os.unlink(copy)
        os.unlink(user.dir / "findings.json")
    return answers


def examine(user, figure, incidents):
    """Shows the confusion table and the misses, and returns the misses."""
    results = list(zip(incidents, first_findings(user, incidents)))
    misses = [(each, answer) for each, answer in results if answer != (each.kind, each.function)]
    table = Counter((each.kind, answer[0]) for each, answer in results)
    columns = (*KINDS, HEALTHY)
    figure("truth \\ said".ljust(12), "".join(f"{column:>12}" for column in columns))
    for kind in columns:
        if any(each.kind == kind for each in incidents):
            figure(kind.ljust(12), "".join(f"{table[kind, column]:12}" for column in columns))
    for each, (kind, function) in misses:
        figure(f"seed {each.seed}, {each.kind} ({each.variant}) in {each.function}",
               f"triage said {kind} in {function}")
    figure("right", f"{len(incidents) - len(misses)} of {len(incidents)}")
    return [each for each, _ in misses]


def test_the_first_finding_is_right(ordinary, figure):
    incidents = [draw(seed, CHOSEN_KINDS[seed % len(CHOSEN_KINDS)])
                 for seed in seeds("DRILL_INCIDENTS", 100)]
    misses = examine(ordinary, figure, incidents)
    assert len(misses) * 100 <= len(incidents) * 5
    missed = Counter(each.kind for each in misses)
    for kind, count in Counter(each.kind for each in incidents).items():
        assert missed[kind] * 100 <= count * 20, kind


def test_healthy_runs_give_no_finding(ordinary, figure):
    runs = [draw(seed, HEALTHY) for seed in seeds("DRILL_HEALTHY", 40)]
    assert len(examine(ordinary, figure, runs)) * 40 <= len(runs) * 2
