"""Headings, paragraphs and tables for a terminal."""

import itertools
import textwrap
from collections.abc import Sequence

WIDTH = 100


def heading(title: str) -> None:
    print(f"\n{title}\n{'=' * len(title)}", flush=True)


def say(text: str, prefix: str = "") -> None:
    """Prints a paragraph, with its later lines indented to the end of `prefix`."""
    print(textwrap.fill(text, WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix),
                        break_long_words=False, break_on_hyphens=False), flush=True)


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], cell_width: int = 22) -> str:
    """Cells wrap at `cell_width` and at newlines. Rows are ruled off if any cell needs that."""
    def wrap(cell: str) -> list[str]:
        return [line for part in cell.split("\n")
                for line in textwrap.wrap(part, cell_width, break_long_words=False)] or [""]

    wrapped = [[wrap(cell) for cell in row] for row in [header, *rows]]
    widths = [max(len(line) for cell in column for line in cell) for column in zip(*wrapped)]
    rule = "-+-".join("-" * width for width in widths)
    tall = any(len(cell) > 1 for row in wrapped[1:] for cell in row)
    lines = []
    for number, row in enumerate(wrapped):
        if number == 1 or (number > 1 and tall):
            lines.append(rule)
        for parts in itertools.zip_longest(*row, fillvalue=""):
            lines.append(" | ".join(map(str.ljust, parts, widths)).rstrip())
    return "\n".join(lines)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], cell_width: int = 22) -> None:
    print(f"\n{format_table(header, rows, cell_width)}\n", flush=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
