"""Lists the labs, and how far the student has come with each: `make labs`."""

import argparse
import json
import os
import re
from pathlib import Path

from labkit import ROOT, console


def question(directory: Path) -> str:
    """The title of the lab's chapter. An installation keeps the chapters with its manual."""
    for chapters in (ROOT / "chapters", ROOT.parent / "doc" / "cst" / "chapters"):
        chapter = chapters / f"{directory.name}.md"
        if chapter.exists():
            return re.sub(r"^# \d+\. ", "", chapter.read_text(encoding="utf-8").partition("\n")[0])
    return directory.name.partition("-")[2].replace("-", " ").capitalize()


def last_run(results: Path) -> str:
    try:
        conclusions = json.loads((results / "results.json").read_bytes())["conclusions"]
        return f"{sum(conclusions.values())} of {len(conclusions)} claims held"
    except FileNotFoundError:
        return "-"
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "results.json is unreadable"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "lab-results", metavar="DIR")
    results = parser.parse_args().results
    by_make = "MAKELEVEL" in os.environ
    rows, next_steps = [], []
    for directory in sorted((ROOT / "labs").glob("[0-9][0-9]-*")):
        number = int(directory.name[:2])
        run = last_run(results / f"lab-{number}")
        solved = (results / f"lab-{number}" / "solved.json").exists()
        rows.append([str(number), question(directory), run, "solved" if solved else "-"])
        if run == "-":
            next_steps.append(f"read chapters/{directory.name}.md, and run `make lab-{number}`"
                              if by_make else f"cst lab {number}")
        elif not solved:
            next_steps.append(f"`make exercise-{number}` shows the exercise again"
                              if by_make else f"cst lab {number} --exercise")
    console.table(["lab", "question", "last run", "exercise"], rows, cell_width=50)
    drill = "make drill SEED=1" if by_make else "cst drill start 1"
    print(f"Next: {next_steps[0]}" if next_steps else f"All done. For more practice: {drill}")


if __name__ == "__main__":
    main()
