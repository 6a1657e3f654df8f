"""Marks a hand-in from its content and its seed alone. Nothing is compiled or run."""
from dataclasses import dataclass

from drills import DrillError, checker, evidence, fix
from drills.disguise import incident_of
from drills.handin import MEASURES, HandIn
from drills.incident import Incident
from drills.kinds import KINDS, MODELS

POINTS = {"prediction": 2, "model": 1, "kind": 2, "function": 2, "evidence_kind": 3,
          "evidence_function": 3, "measured": 1, "fix": 6}
LEAST_WORDS = 5
MOST_LEFT = 0.6  # of the kind's measure, after a fix


@dataclass(frozen=True)
class Mark:
    earned: bool
    feedback: str


def is_reasoned(why: str) -> bool:
    """Not every language puts spaces between its words."""
    return len(why.split()) >= LEAST_WORDS or (not why.isascii() and len(why) >= 2 * LEAST_WORDS)


def _prediction(handin: HandIn) -> Mark:
    made = handin.prediction
    if not made or made["model"] not in MODELS or not is_reasoned(made["why"]):
        return Mark(False, "No prediction with a reason was made.")
    return Mark(True, f"You predicted {made['model']}. A prediction need not be right.")


def _diagnosis(incident: Incident, handin: HandIn) -> dict[str, Mark]:
    given = handin.diagnosis
    if not given or given["model"] not in MODELS or given["kind"] not in KINDS:
        return dict.fromkeys(("model", "kind", "function"), Mark(False, "No answer was given."))
    return {part.name: Mark(part.right, part.explanation)
            for part in checker.check(incident, given["model"], given["kind"], given["function"])}


def _evidence(incident: Incident, handin: HandIn) -> dict[str, Mark]:
    files, refusals = {}, ""
    for name, text in handin.evidence.items():
        try:
            files[name] = evidence.read(incident, text)
        except DrillError as error:
            refusals += f" {name} does not count: {error}"
    wanted = " and ".join(f"`cst {look}`" for look in KINDS[incident.kind].look)
    marks = {}
    for part, shows in (("kind", evidence.shows_kind), ("function", evidence.shows_function)):
        showing = [name for name, each in files.items() if shows(incident, each)]
        marks[f"evidence_{part}"] = (
            Mark(True, f"{showing[0]} shows the {part}.") if showing else
            Mark(False, f"No attached file shows the {part}. It takes {wanted}.{refusals}"))
    return marks


def _fix(incident: Incident, handin: HandIn) -> dict[str, Mark]:
    if not (handin.diff and handin.before and handin.after):
        return dict.fromkeys(("measured", "fix"), Mark(False, "No change was measured."))
    measure = KINDS[incident.kind].measure
    before, after = handin.before[measure], handin.after[measure]
    change = f"The {MEASURES[measure]} went from {before / 1000:.2f} ms to {after / 1000:.2f} ms."
    if objection := fix.objection(incident, handin):
        verdict = Mark(False, f"The change is no fix: {objection}.")
    elif before > 0 and after <= MOST_LEFT * before:
        verdict = Mark(True, "The symptom has eased, and the work is still done.")
    else:
        verdict = Mark(False, f"A fix lowers the {MEASURES[measure]} by {1 - MOST_LEFT:.0%} or "
                       "more.")
    return {"measured": Mark(True, change), "fix": verdict}


def mark(handin: HandIn) -> dict[str, Mark]:
    """A Mark for each key of POINTS."""
    incident = incident_of(handin.seed)
    return {"prediction": _prediction(handin), **_diagnosis(incident, handin),
            **_evidence(incident, handin), **_fix(incident, handin)}


def total(marks: dict[str, Mark]) -> int:
    return sum(POINTS[name] for name, each in marks.items() if each.earned)
