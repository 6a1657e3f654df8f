"""On live drills, the command after `Next:` shows what triage's finding says.

The advice for cpu-starved samples the whole machine, so that kind is tested only on scripted
records, in tests/unit/triage/test_next_command.c, as all the others are too.
"""
import shlex
import shutil

import pytest

from support import REPO, read_folded, read_json, read_jsonl
from drills.catalog import MECHANISMS
from drills.incident import draw
from drills.program import build

DRILLS = [(kind, variant) for kind, variants in MECHANISMS.items() for variant in variants
          if kind != "cpu-starved"]


def check_stalls(who, options, program, finding):
    who.cst(*options, "-o", "next.jsonl", "--", program)
    verdicts = [line["idle"] for line in read_jsonl(who.dir / "next.jsonl")
                if finding["function"] in (line.get("stack") or [])]
    assert verdicts and not any(verdicts)


def check_system_calls(who, options, program, finding):
    """Even at 100 microseconds a call, they must account for the time in the kernel."""
    who.need_tracepoints()
    who.cst(*options, "--summary", "next.json", "--", program)
    calls = sum(each["count"] for each in read_json(who.dir / "next.json")["histograms"])
    assert calls * 100_000 > finding["duration_ns"]


def check_profile(who, options, program, finding):
    """The function has a tenth of the weight of the threads that ran it, or more."""
    who.cst(*options, "-o", "next.folded", "--", program)
    rows = read_folded(who.dir / "next.folded").items()
    own = [(stack, weight) for stack, weight in rows if finding["function"] in stack]
    threads = {stack[0] for stack, _ in own}
    assert own and 10 * sum(weight for _, weight in own) >= sum(
        weight for stack, weight in rows if stack[0] in threads)


@pytest.mark.parametrize("kind, variant", DRILLS)
def test_the_next_command_shows_the_finding(me, kind, variant):
    me.need_perf_event()
    incident = draw(7, kind, variant)
    program = shutil.copy(build(incident, REPO / "build/drills" / f"next-{variant}"), me.dir)
    me.cst("triage", "-o", "findings.json", "--", program)
    [finding] = [each for each in read_json(me.dir / "findings.json")["findings"]
                 if (each["kind"], each["function"]) == (kind, incident.function)]
    words = shlex.split(finding["next"])
    options = words[words.index("cst") + 1:words.index("--")]
    check = (check_stalls if "--stalls" in options else
             check_system_calls if "--syscalls" in options else check_profile)
    check(me, options, program, finding)
