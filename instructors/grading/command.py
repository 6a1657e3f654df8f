"""Graded drills, for instructors. instructors/grading.md has the whole procedure."""
import argparse
import sys
from collections import Counter
from pathlib import Path

from drills import DrillError, handin, rubric
from drills.command import seconds
from drills.seeds import parse_seed
from grading import assign, batch, roster, sheet, solution


def _class(options: argparse.Namespace) -> tuple[roster.Roster, dict[str, str]]:
    if options.output and options.output.resolve() in (options.roster.resolve(),
                                                       options.secret.resolve()):
        raise DrillError(f"-o would overwrite {options.output}")
    listed, secret = roster.read(options.roster, options.column), assign.read_secret(options.secret)
    print(f"{len(listed.students)} on the roster, from {listed.column}; round {options.round}.",
          file=sys.stderr)
    return listed, {key: assign.seed_for(secret, options.round, key) for key in listed.students}


def _secret(options: argparse.Namespace) -> None:
    assign.write_secret(options.file)
    print(f"Wrote {options.file}. Keep it from students, and keep a copy: marking needs it.")


def _seeds(options: argparse.Namespace) -> None:
    listed, seeds = _class(options)
    sheet.write([("student", "round", "seed"),
                 *((student, options.round, seeds[key])
                   for key, student in listed.students.items())], options.output)


def _marks(options: argparse.Namespace) -> None:
    if options.output and options.output.resolve().is_relative_to(options.directory.resolve()):
        raise DrillError("-o must be outside the directory of hand-ins")
    rows = batch.grade(options.directory, *_class(options))
    sheet.write([batch.HEADER, *(row.cells() for row in rows)], options.output)
    tally = Counter(row.status for row in rows)
    print(", ".join(f"{count} {status}" for status, count in tally.most_common()), file=sys.stderr)


def _solution(options: argparse.Namespace) -> None:
    seed = parse_seed(options.seed)
    if options.hand_in and options.hand_in.exists():
        raise DrillError(f"{options.hand_in} exists, and is kept")
    solution.explain(seed)
    if options.hand_in:
        work = solution.carry_out(seed, options.student, options.duration)
        handin.save(work, options.hand_in)
        marks = rubric.mark(work)
        print(f"\nWrote {options.hand_in}: {rubric.total(marks)} of {sum(rubric.POINTS.values())} "
              f"on this machine. {marks['measured'].feedback}",
              *(mark.feedback for mark in marks.values() if not mark.earned), sep="\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="grade.py", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    secret = commands.add_parser("secret", help="make a course's secret, once")
    secret.add_argument("file", type=Path)
    seeds = commands.add_parser("seeds", help="give each student a seed")
    marks = commands.add_parser("marks", help="mark a directory of hand-ins")
    for command in (seeds, marks):
        command.add_argument("roster", type=Path, help="CSV, or one id to a line")
        command.add_argument("--secret", type=Path, required=True, metavar="FILE")
        command.add_argument("--round", type=int, default=1, metavar="N", help="default: 1")
        command.add_argument("--column", help="the header or number of the roster's ids")
        command.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the CSV here")
    marks.add_argument("directory", type=Path, help="searched with its subdirectories")
    model = commands.add_parser("solution", help="show a seed's answer, evidence and fix")
    model.add_argument("seed")
    model.add_argument("--hand-in", type=Path, metavar="FILE", help="also carry it out, into FILE")
    model.add_argument("--student", default="model", help="the id to put in that hand-in")
    model.add_argument("-d", "--duration", type=seconds, default="5s", help="of each run (5s)")
    for command, run in ((secret, _secret), (seeds, _seeds), (marks, _marks), (model, _solution)):
        command.set_defaults(run=run)
    return parser


def main() -> None:
    options = _parser().parse_args()
    try:
        options.run(options)
    except (DrillError, OSError) as error:
        print(f"grade.py: {error}", file=sys.stderr)
        sys.exit(2)
