"""The frame of a lab: its options, its output folder, its verdicts and its exit status.

A lab exits with 0 if every claim held, 1 if a measurement contradicted one, and 2 if it could not
measure.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from . import ROOT, LabError, console, predictions
from .commands import short_path


@dataclass(frozen=True)
class Verdict:
    """One claim of the chapter, and whether the measurements bore it out."""
    name: str
    claim: str
    holds: bool
    evidence: str


@dataclass
class Lab:
    number: int
    folder: Path
    quick: bool
    interactive: bool
    verdicts: list[Verdict] = field(default_factory=list)
    predictions: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # goes into results.json as it is

    def predict(self, name: str, question: str, choices: Sequence[str]) -> None:
        answer = predictions.ask(question, choices) if self.interactive else None
        if answer:
            self.predictions[name] = answer

    def conclude(self, verdict: Verdict) -> None:
        self.verdicts.append(verdict)
        prefix = "  [confirmed] " if verdict.holds else "  [CONTRADICTED] "
        console.say(f"{verdict.claim} {verdict.evidence}", prefix)

    def finish(self) -> int:
        """Writes results.json and returns the exit status."""
        failed = [verdict.name for verdict in self.verdicts if not verdict.holds]
        results = {"lab": self.number, "agrees_with_chapter": not failed,
                   "conclusions": {verdict.name: verdict.holds for verdict in self.verdicts},
                   "verdicts": [asdict(verdict) for verdict in self.verdicts],
                   "predictions": self.predictions, **self.details}
        (self.folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")
        print()
        if failed:
            console.say(f"This run contradicts chapter {self.number}: {', '.join(failed)}.")
        else:
            console.say(f"All {len(self.verdicts)} claims of chapter {self.number} held.")
        print(f"Results and raw measurements: {short_path(self.folder)}")
        return 1 if failed else 0


def prepare_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    # A run that fails must not leave an earlier run's conclusions standing.
    (folder / "results.json").unlink(missing_ok=True)
    return folder.resolve()


def output_folder(number: int, wanted: Path | None) -> Path:
    folder = wanted or ROOT / "lab-results" / f"lab-{number}"
    try:
        return prepare_folder(folder)
    except OSError as error:
        problem = f"cannot write to {folder} ({error.strerror})"
        if wanted:
            raise LabError(problem) from error
    fallback = Path(tempfile.mkdtemp(prefix=f"cst-lab-{number}-"))
    console.say(f"Note: {problem}, so the results go to {fallback}")
    return fallback


def main(number: int, title: str, body: Callable[[Lab], None]) -> NoReturn:
    parser = argparse.ArgumentParser(description=f"Lab {number}: {title}.")
    parser.add_argument("--out", type=Path, metavar="DIR",
                        help=f"where results go (lab-results/lab-{number})")
    parser.add_argument("--quick", action="store_true", help="shorter runs, with wider margins")
    parser.add_argument("--no-predict", action="store_true", help="ask nothing, even on a terminal")
    options = parser.parse_args()
    try:
        lab = Lab(number, output_folder(number, options.out), options.quick,
                  predictions.can_ask() and not options.no_predict)
        console.heading(f"Lab {number}: {title}")
        body(lab)
        sys.exit(lab.finish())
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (LabError, OSError) as error:
        print(f"lab {number}: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(f"\nlab {number}: interrupted", file=sys.stderr)
        sys.exit(130)
