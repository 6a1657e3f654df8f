"""What the student does alone after a lab, and the command that checks it."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import ROOT, console
from .commands import short_path
from .run import Lab


@dataclass(frozen=True)
class Mark:
    right: bool
    explanation: str  # if wrong: what to look at next, without the answer


@dataclass(frozen=True)
class Exercise:
    """`task` is shown to the student. Blank lines part its paragraphs, one that begins with `$ ` is
    a command, and {directory} and {bin} stand for the exercise's directory and the programs'.

    `answer` names the words that `check` expects, as in "FUNCTION COUNT". It is empty if `check`
    looks only at the student's files. `prepare` may add files, and must overwrite none.
    """
    task: str
    answer: str
    check: Callable[[Lab, list[str]], Mark]
    prepare: Callable[[Lab], None] | None = None


def check_command(lab: Lab, exercise: Exercise) -> str:
    """In the form in which the lab itself was started."""
    by_make = "MAKELEVEL" in os.environ
    usual = (ROOT if by_make else Path.cwd()) / "lab-results" / f"lab-{lab.number}"
    out = [] if lab.directory == usual.resolve() else ["--out", short_path(lab.directory)]
    if not by_make:
        return f"cst lab {lab.number} {shlex.join([*out, '--check'])} {exercise.answer}".rstrip()
    settings = {"ANSWER": exercise.answer, "LAB_FLAGS": shlex.join(out)}
    return " ".join([f"make check-{lab.number}",
                     *(f"{name}={shlex.quote(text)}" for name, text in settings.items() if text)])


def hand_out(lab: Lab, exercise: Exercise) -> None:
    """Files that are there already may hold the student's work, and are left alone."""
    lab.exercise_directory.mkdir(exist_ok=True)
    for source in sorted((Path(sys.argv[0]).resolve().parent / "exercise").glob("*")):
        if source.is_file() and not (lab.exercise_directory / source.name).exists():
            shutil.copy(source, lab.exercise_directory)
    if exercise.prepare:
        exercise.prepare(lab)


def present(lab: Lab, exercise: Exercise) -> None:
    hand_out(lab, exercise)
    console.heading("Your exercise")
    task = exercise.task.replace("{directory}", shlex.quote(short_path(lab.exercise_directory)))
    for paragraph in task.replace("{bin}", shlex.quote(short_path(ROOT / "bin"))).split("\n\n"):
        if paragraph.lstrip().startswith("$ "):
            print("\n".join(f"  {line.strip()}" for line in paragraph.strip().splitlines()))
        else:
            console.say(" ".join(paragraph.split()))
        print()
    print(f"Then check it:\n\n  $ {check_command(lab, exercise)}")


def check(lab: Lab, exercise: Exercise, answer: list[str]) -> int:
    """Returns the exit status. An exercise that was solved once stays solved."""
    if exercise.answer and not answer:
        print(f"lab {lab.number}: give your answer, as in: {check_command(lab, exercise)}",
              file=sys.stderr)
        return 2
    hand_out(lab, exercise)
    mark = exercise.check(lab, answer)
    console.say(mark.explanation, "Right. " if mark.right else "Not yet. ")
    if mark.right:
        (lab.directory / "solved.json").write_text(
            json.dumps({"version": 1, "lab": lab.number, "answer": answer}) + "\n")
    return 0 if mark.right else 1
