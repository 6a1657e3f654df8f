"""A student's fix as a diff, and what can be told of it without running it."""
import difflib
import re

from drills import DrillError, disguise
from drills.handin import HandIn
from drills.incident import Incident

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^#if 0\b.*?^#e(?:ndif|lse)", re.S | re.M)
# What a fix may make rarer, larger or later, but not take out.
MUST_REMAIN = {"writes": r"\b[pf]?write\w*\s*\(", "reads": r"\b(?:[pf]?read\w*|mmap)\s*\(",
               "looks for its settings file": r"override\.conf"}
LEAST_WRITTEN = 0.7  # a fix may leave the rest in a buffer
LEAST_THROUGHPUT = 0.5  # of that before; loose, since a busy machine lowers it too


def make_diff(original: str, changed: str) -> str:
    return "".join(f"{line}\n" for line in difflib.unified_diff(
        original.splitlines(), changed.splitlines(), "a/stages.c", "b/stages.c", lineterm=""))


def apply_diff(original: str, diff: str) -> str:
    old, used = original.splitlines(), 0
    new: list[str] = []
    for line in diff.splitlines()[2:]:
        if hunk := re.match(r"@@ -([0-9]{1,9})", line):
            start = max(int(hunk[1]) - 1, used)
            new += old[used:start]
            used = start
            continue
        if not line.startswith("+"):
            if old[used:used + 1] != [line[1:]]:
                raise DrillError("the diff does not fit this seed's stages.c")
            used += 1
        if not line.startswith("-"):
            new.append(line[1:])
    return "\n".join(new + old[used:]) + "\n"


def objection(incident: Incident, handin: HandIn) -> str | None:
    """Why the change is no fix, however much faster it is."""
    original = disguise.source(incident)
    try:
        old, new = (COMMENT.sub(" ", text) for text in (original,
                                                        apply_diff(original, handin.diff)))
    except DrillError as error:
        return str(error)
    if old.split() == new.split():
        return "it changes no code"
    if re.search(r"\bserved_us\b|#\s*(define|undef)\s+(SERVE|COMPUTE)_US", new):
        return "it changes how work is counted"
    if not re.search(rf"\.interval_us\s*=\s*{incident.interval_us}\s*,", new):
        return "it changes the rate at which requests arrive"
    if handin.after["served_us"] < disguise.owed_us(incident):
        return "requests no longer get all their SERVE_US work"
    written = handin.after.get("written_bytes")
    if written is not None and written < LEAST_WRITTEN * disguise.owed_bytes(incident):
        return "requests no longer write all their data"
    if handin.after["per_s"] < LEAST_THROUGHPUT * handin.before["per_s"]:
        return "the service answers far fewer requests than before"
    for duty, call in MUST_REMAIN.items():
        if len(re.findall(call, new)) < len(re.findall(call, old)):
            return f"a stage no longer {duty}"
    return None
