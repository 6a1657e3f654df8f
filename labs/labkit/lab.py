"""The frame of a lab: its options, its output directory and its exit status.

A lab exits with 0 if every claim held, 1 if a measurement contradicted one, and 2 if it could not
measure. A check of the exercise exits with 0 if the answer is right, and with 1 if not.
"""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import ROOT, LabError, console, files, predictions, trust
from .exercise import Exercise, Mark, check, present
from .run import Comparison, Lab, Verdict

__all__ = ["Comparison", "Exercise", "Lab", "Mark", "Verdict", "main"]


def prepare_directory(directory: Path) -> Path:
    trust.check_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    trust.check_directory(directory)  # someone may have been quicker
    tempfile.TemporaryFile(dir=directory).close()
    return directory.resolve()


def output_directory(number: int, wanted: Path | None) -> Path:
    directory = wanted or ROOT / "lab-results" / f"lab-{number}"
    try:
        return prepare_directory(directory)
    except OSError as error:
        problem = f"cannot write to {directory} ({error.strerror})"
        if wanted:
            raise LabError(problem) from error
    fallback = Path(tempfile.mkdtemp(prefix=f"cst-lab-{number}-"))
    console.say(f"Note: {problem}, so the results go to {fallback}")
    return fallback


def parse_options(number: int, title: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"cst lab {number}", description=f"Lab {number}: {title}.")
    parser.add_argument("--out", type=Path, metavar="DIR",
                        help=f"where results go (lab-results/lab-{number})")
    parser.add_argument("--quick", action="store_true", help="shorter runs, with wider margins")
    parser.add_argument("--no-predict", action="store_true", help="ask nothing, even on a terminal")
    parser.add_argument("--exercise", action="store_true", help="only hand out the exercise")
    parser.add_argument("--check", nargs="*", metavar="ANSWER", help="check your exercise")
    return parser.parse_args()


def perform(lab: Lab, title: str, body: Callable[[Lab], None], exercise: Exercise | None,
            options: argparse.Namespace) -> int:
    status = 0
    if options.check is None and not options.exercise:
        lab.recall_predictions()
        # A run that fails must not leave an earlier run's conclusions standing.
        files.keep_earlier(lab.directory / "results.json")
        console.heading(f"Lab {lab.number}: {title}")
        body(lab)
        status = lab.finish()
    elif not exercise:
        raise LabError("this lab has no exercise")
    elif options.check is not None:
        return check(lab, exercise, " ".join(options.check).split())
    if exercise:
        present(lab, exercise)
    return status


def main(number: int, title: str, body: Callable[[Lab], None],
         exercise: Exercise | None = None) -> NoReturn:
    options = parse_options(number, title)
    # Like Ctrl-C, these must unwind the stack, so that what the lab started is ended.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda received, _: sys.exit(128 + received))
    try:
        lab = Lab(number, output_directory(number, options.out), options.quick,
                  predictions.can_ask() and not options.no_predict)
        sys.exit(perform(lab, title, body, exercise, options))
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
