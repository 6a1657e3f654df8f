"""Asks for a prediction before measuring: a result teaches more when it can surprise."""

import re
import sys
from collections.abc import Sequence


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def read_answer(prompt: str) -> str:
    try:
        return input(f"  {prompt} ").strip().lower()
    except EOFError:
        print()
        return ""


def ask(question: str, choices: Sequence[str]) -> str | None:
    """Takes any unambiguous start of a choice. An empty answer is None."""
    while answer := read_answer(f"{question} [{'/'.join(choices)}]"):
        matches = ([choice for choice in choices if choice.lower() == answer]
                   or [choice for choice in choices if choice.lower().startswith(answer)])
        if len(matches) == 1:
            return matches[0]
        print(f"  Type one of {', '.join(choices)}, or press Enter to skip.")
    return None


def ask_number(question: str, unit: str) -> str | None:
    """The number as it was typed, with its unit. It is shown again, and never computed with."""
    while answer := read_answer(f"{question} [{unit or 'a number'}]"):
        number = answer.removesuffix(unit.lower()).strip()
        if re.fullmatch(r"[-+]?[.,]?\d[\d.,' ]*(e[-+]?\d+)?", number):
            return f"{number}{'' if unit in ('', '%') else ' '}{unit}"
        print("  Type a number, or press Enter to skip.")
    return None
