"""How a drill asks for what is missing, and how it spells its own commands."""
import os
import shlex
import sys
from collections.abc import Sequence

from drills import DrillError

BY_MAKE = bool(os.environ.get("CST_DRILL_BY_MAKE"))
CST = "bin/cst" if BY_MAKE else "cst"


def spell(step: str, **options: str) -> str:
    """A step as the student would type it: for make, or for cst."""
    if BY_MAKE:
        words = ["make", "drill" if step == "start" else f"drill-{step}"]
        words += [f"{name.upper()}={shlex.quote(value)}" for name, value in options.items()]
    else:
        words = ["cst", "drill", step]
        words += [("" if name in ("seed", "file") else f"--{name} ") + shlex.quote(value)
                  for name, value in options.items()]
    return " ".join(words)


def ask(name: str, given: str | None, question: str, usage: str,
        choices: Sequence[str] = ()) -> str:
    """The option's value. On a terminal it is asked for until it is usable."""
    answer = (given or "").strip()
    among = f"one of {', '.join(choices)}"
    while True:
        choice = answer.lower().replace("_", "-").replace(" ", "-")
        if answer and (not choices or choice in choices):
            return choice if choices else answer
        if not sys.stdin.isatty():
            problem = f"the {name} is {among}, not '{answer}'" if answer else f"no {name} was given"
            raise DrillError(f"{problem}. For example:\n    {usage}")
        answer = input(f"{question}{f' ({among})' if choices else ''} ").strip()
