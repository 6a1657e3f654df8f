"""CSV that a spreadsheet opens without running any of it."""
import csv
import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from labkit.files import keep_earlier

Cell = str | int | None


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = " ".join("".join(each if each.isprintable() else " " for each in cell).split())[:4000]
    # Where the list separator is a semicolon, a spreadsheet may begin a new cell after one.
    parts = [f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
             for part in text.split(";")]
    return ";".join(parts)


def write(rows: Iterable[Sequence[Cell]], path: Path | None) -> None:
    """To standard output without a path. A file starts with the mark by which Excel knows UTF-8."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_inert(cell) for cell in row] for row in rows)
    if path:
        content = text.getvalue().encode("utf-8-sig")
        if kept := keep_earlier(path, content):  # it may hold marks that were changed by hand
            print(f"The earlier {path} is kept as {kept}.", file=sys.stderr)
        path.write_bytes(content)
    else:
        sys.stdout.write(text.getvalue())
