"""Asks for a prediction before measuring: a result teaches more when it can surprise."""

import contextlib
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)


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


def add_to_log(path: Path, name: str, answer: str) -> None:
    """A prediction cannot be made again once the result is known, so each is written at once."""
    with path.open("a", encoding="utf-8") as log:
        print(json.dumps({"name": name, "answer": answer}), file=log)


def read_log(path: Path) -> dict[str, str]:
    """The latest answer to each question."""
    answers = {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(*UNREADABLE):
            entry = json.loads(line)
            answers[entry["name"]] = str(entry["answer"])
    return answers


def read_results(path: Path) -> dict[str, str]:
    """The predictions in a results.json, for a directory that has no log."""
    try:
        return {name: str(answer)
                for name, answer in json.loads(path.read_bytes())["predictions"].items()}
    except UNREADABLE:
        return {}
