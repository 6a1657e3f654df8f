"""Asks for a prediction before measuring: a result teaches more when it can surprise."""

import sys
from collections.abc import Sequence


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def ask(question: str, choices: Sequence[str]) -> str | None:
    """Takes any unambiguous start of a choice. An empty answer is None."""
    while True:
        try:
            answer = input(f"  {question} [{'/'.join(choices)}] ").strip().lower()
        except EOFError:
            print()
            return None
        if not answer:
            return None
        matches = [choice for choice in choices if choice.startswith(answer)]
        if len(matches) == 1:
            return matches[0]
        print(f"  Type one of {', '.join(choices)}, or press Enter to skip.")
