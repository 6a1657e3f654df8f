"""A drill hides its answer, explains a student's, and leaves nothing running."""
import hashlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import REPO, read_json, wait_until
from drills import DrillError, catalog, checker, disguise, evidence, released
from drills.seeds import graded_seed, parse_seed

INCIDENTS = [disguise.incident_of(str(seed)) for seed in range(140)]
OF_KIND = {each.kind: each for each in INCIDENTS}


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_seeds_keep_their_meaning():
    """The digest is that of the released version's sources and sizes."""
    text = "".join(released.source(each) + "".join(
        f"const int {stage.function}_size = {stage.size};\n" for stage in each.stages)
        for each in INCIDENTS)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "091eba1b91306871"


def test_neither_seed_nor_source_tells_the_kind():
    assert max(Counter((seed % 7, each.kind) for seed, each in enumerate(INCIDENTS)).values()) < 10
    for each in INCIDENTS:
        templates = {stage.template for stage in each.stages}
        assert all(len(templates & set(catalog.MECHANISMS[kind])) == 1 for kind in catalog.KINDS)
        source = disguise.source(each)
        assert source.count("//") == 1 and source.count("extern const int") == 7
        assert source != disguise.source(each, fixed=True)


def test_no_name_that_can_be_drawn_is_the_frames():
    for path in disguise.TEMPLATES.rglob("*.[ch]"):
        assert not [word for word in re.findall(r"\w+", path.read_text())
                    if evidence.DRAWN_NAME.fullmatch(word)], path


def test_a_mistyped_graded_seed_is_noticed():
    seed = graded_seed(1234567890)
    assert parse_seed(f" {seed.upper()}\n") == seed
    for place in range(1, len(seed)):
        with pytest.raises(DrillError, match="digit"):
            parse_seed(f"{seed[:place]}{(int(seed[place]) + 1) % 10}{seed[place + 1:]}")


def test_only_the_last_hint_and_no_wrong_answer_names_the_function():
    for each in OF_KIND.values():
        assert [each.function in hint for hint in checker.hints(each)] == [False] * 4 + [True]
        for name in disguise.own_names(each) - {each.function}:
            part = checker.check(each, "count", "io", name)[2]
            assert not part.right and each.function not in part.explanation


def folded(incident, leaf, weight, waits=False, swap=False):
    other = next(stage.function for stage in incident.stages if stage.function != incident.function)
    first, second = (other, incident.function) if swap else (incident.function, other)
    return (f"t;start_thread;serve;{first};{leaf} {weight}\n"
            f"t;serve;{second};{leaf} {weight // 20}\n"
            + ("t;main;sigtimedwait 1000000\n" if waits else ""))


def counts(faults, system_ns):
    return (f'{{"events": [{{"name": "page-faults", "value": {faults}}}], '
            f'"user_ns": 100000000, "system_ns": {system_ns}}}')


@pytest.mark.parametrize("kind", catalog.KINDS)
def test_each_kind_needs_its_own_evidence(kind):
    incident = OF_KIND[kind]

    def files(swap):
        return {"cpu": folded(incident, "memset", 500, swap=swap),
                "lock": folded(incident, "pthread_mutex_lock", 400_000, True, swap),
                "disk": folded(incident, "fsync", 400_000, True, swap),
                "queue": folded(incident, "[waiting for a CPU]", 400_000, True, swap),
                "faults": counts(90_000, 4 * 10**8), "kernel": counts(50, 4 * 10**8),
                "quiet": counts(50, 10**6)}

    def showing(shows, swap=False):
        return {name for name, text in files(swap).items()
                if shows(incident, evidence.read(incident, text))}

    assert showing(evidence.shows_kind) == {{
        "stall": "lock", "io": "disk", "cpu-starved": "queue", "page-faults": "faults",
        "syscalls": "kernel"}.get(kind, "cpu")}
    assert showing(evidence.shows_function) == {
        "stall": {"lock"}, "io": {"disk"}, "cpu-starved": {"queue", "cpu"}}.get(kind, {"cpu"})
    assert not showing(evidence.shows_function, swap=True)


@pytest.mark.parametrize("text, cause", [
    ("", "empty"), ("some words", "none of the formats"), ('{"findings": []}', "triage"),
    ('{"events": 3}', "none of the formats"), (folded(INCIDENTS[1], "x", 9), "another program")])
def test_what_is_no_evidence_is_refused(text, cause):
    with pytest.raises(DrillError, match=cause):
        evidence.read(INCIDENTS[0], text)


def test_a_graded_stall_from_start_to_hand_in(ordinary):
    seed = next(seed for seed in map(graded_seed, range(1, 999))
                if disguise.incident_of(seed).variant == "held_mutex")
    incident, home = disguise.incident_of(seed), ordinary.dir / "lab-results/drill"
    said = []

    def drill(*words, status=0):
        result = ordinary.cst("drill", *words, status=status)
        said.append(result.stdout + result.stderr)
        return said[-1]

    drill("start", seed, "-d", "77")
    assert not (home / "pid").exists() and not (home / seed / "stages.c").exists()
    assert "prediction comes first" in drill("measure", status=2)
    assert "no hints" in drill("hint", status=2)
    prediction = ("predict", "--student=s001", "--model=trace", "--why=a few of them must wait")
    pid = re.search(r"pid (\d+)\. It ends in 77 s", drill(*prediction))[1]
    assert "stands" in drill(*prediction, status=2)
    ordinary.cst("trace", "--stalls=50ms", "-p", pid, "-d", "2", "-o", "stalls.jsonl")
    drill("attach", "stalls.jsonl")
    drill("answer", "--model=count", "--kind=io", "--function=main")
    assert "Missing: a fix" in drill("status", status=1)

    source = home / seed / "stages.c"
    source.write_text(source.read_text().replace("SERVE_US(", "if (0) SERVE_US("))
    assert "returns a wrong result" in drill("measure", "-d", "0.5", status=1)
    assert not alive(pid)
    assert "Complete" in drill("status")
    source.write_text("no C")
    assert "does not compile" in drill("measure", status=2)
    assert "latest edit" in drill("status", status=1)

    assert incident.function not in "".join(said)
    attached = read_json(home / seed / "hand-in.json")["evidence"]
    trace = evidence.read(incident, attached["stalls.jsonl"])
    assert evidence.shows_kind(incident, trace) and evidence.shows_function(incident, trace)


def test_it_ends_by_itself_and_spares_a_later_owner_of_its_pid(me):
    pid = re.search(r"pid (\d+)", me.cst("drill", "start", "5", "-d", "300ms").stdout)[1]
    wait_until(lambda: not alive(pid))
    bystander = me.start("sleep", "60")
    (me.dir / "lab-results/drill/pid").write_text(str(bystander.pid))
    assert "No drill is running" in me.cst("drill", "stop").stdout and bystander.running()


def test_practice_can_be_limited_to_kinds(me):
    said = me.cst("drill", "start", "16", "--kinds", "io,stall", "-d", "100ms").stdout
    assert disguise.incident_of(re.search(r"This is drill (\d+)", said)[1]).kind in ("io", "stall")
    assert "The kinds are" in me.cst("drill", "start", "1", "--kinds=slow", status=2).stderr


def test_a_terminal_is_asked_until_the_answer_is_usable(me):
    (me.dir / "lab-results/drill").mkdir(parents=True)
    (me.dir / "lab-results/drill/current").write_text("16")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"guess\nSample\nhot code\nrefresh_account()\n")
    result = me.run("bash", "-c", f'exec "$0" drill answer <&{terminal}', me.bin / "cst",
                    pass_fds=[terminal])
    os.close(keyboard)
    os.close(terminal)
    assert result.stdout.count("Which model") == 2 and "Solved" in result.stdout


def test_a_step_names_its_drill_and_refuses_the_seed_of_another(me):
    home = me.dir / "lab-results/drill"
    home.mkdir(parents=True)
    (me.dir / "labs").symlink_to(REPO / "labs")

    def make(step, *options, status=0):
        return me.run("make", "-sf", REPO / "mk/goals-drills.mk", f"PYTHON={sys.executable} -B",
                      f"drill-{step}", *options, status=status)

    assert "no drill was started" in make("stop", "SEED=41", status=2).stderr
    (home / "current").write_text("16\n")
    answer = ("MODEL=sample", "KIND=hot-code", "FUNCTION=refresh_account")
    for step in ("predict", "hint", "answer", "attach", "measure", "status", "stop"):
        assert "is 16, not 41" in make(step, "SEED=41", *answer, status=2).stderr
    assert not (home / "16").exists()
    assert re.match(r"(?s)Drill 16\.\n.*Solved", make("answer", "SEED=016", *answer).stdout)
    (home / "current").write_text("redis\n")
    assert "is redis, not nginx" in make("hint", "SEED=nginx", status=2).stderr
    for options in ([], ["SEED=Redis"]):
        assert make("hint", *options).stdout.startswith("Drill redis.\n")


def test_a_student_who_has_solved_every_lab_is_sent_to_a_drill(me):
    for lab in (REPO / "labs").glob("[0-9][0-9]-*"):
        results = me.dir / "lab-results" / f"lab-{int(lab.name[:2])}"
        results.mkdir(parents=True)
        (results / "results.json").write_text('{"conclusions": {}}')
        (results / "solved.json").write_text("{}")
    output = me.run(sys.executable, "-B", REPO / "labs/progress.py", "--results=lab-results").stdout
    me.cst(*output.rpartition("practice: cst ")[2].split(), "--help")
