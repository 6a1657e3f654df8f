#!/usr/bin/env python3
"""Folds the text of perf script, macOS sample, DTrace or bpftrace into `root;...;leaf WEIGHT`.

The readers are in folding/, a module for each format. Standard library only, Python 3.9 or later.
"""
from __future__ import annotations

import argparse
import itertools
import signal
import sys

from folding import bpftrace, dtrace, macos, perf, source
from folding.model import InputError, Options, Profile

FORMATS = {"sample": (macos.SIGNATURE, macos.fold), "bpftrace": (bpftrace.SIGNATURE, bpftrace.fold),
           "dtrace": (dtrace.SIGNATURE, dtrace.fold), "perf": (perf.SIGNATURE, perf.fold)}

PERF_FLAGS = {
    "pid": "add the process id to the thread's name",
    "tid": "add the process and thread ids to the thread's name",
    "kernel": "mark kernel functions with _[k]",
    "jit": "mark just-in-time compiled functions with _[j]",
    "all": "--kernel and --jit",
    "addrs": "keep the address of a frame that has no name",
    "samples": "count samples instead of adding up their periods",
}

EXAMPLES = """examples:
  perf script | foldstacks.py --all > app.folded
  foldstacks.py --event-filter instructions perf.txt.gz
  sample Safari 5 -file safari.txt && foldstacks.py safari.txt
  bpftrace -e 'profile:hz:99 { @[comm, ustack] = count(); }' -o out.txt; foldstacks.py out.txt
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", metavar="FILE", nargs="?", default="-",
                        help="text, plain or gzip (default: standard input)")
    parser.add_argument("--format", choices=["auto", *sorted(FORMATS)], default="auto",
                        help="what wrote the text (default: tell from the text)")
    parser.add_argument("--event-filter", metavar="NAME", default="",
                        help="the perf event or bpftrace map to fold (default: the first)")
    group = parser.add_argument_group("for perf script")
    for flag, meaning in PERF_FLAGS.items():
        group.add_argument(f"--{flag}", action="store_true", help=meaning)
    arguments = parser.parse_args()
    if arguments.file == "-" and sys.stdin.isatty():
        parser.error("give a FILE, or pipe text in")
    return arguments


def detect(head: bytes) -> str:
    """The format of the first line that only one of the producers would write."""
    first = None
    for number, line in source.numbered_lines([head]):
        if line.strip() and not line.startswith(b"#"):
            first = first or (number, line)
            for name, (signature, _) in FORMATS.items():
                if signature.match(line[:source.SIGNATURE_BYTES]):
                    return name
    if first is None:
        raise InputError("no stacks: the input is empty, or only comments")
    raise InputError.at(*first, "not the text of perf script, macOS sample, DTrace or bpftrace")


def fold(arguments: argparse.Namespace) -> Profile:
    options = Options(pid=arguments.pid, tid=arguments.tid, addrs=arguments.addrs,
                      kernel=arguments.kernel or arguments.all, jit=arguments.jit or arguments.all,
                      samples=arguments.samples, event=arguments.event_filter.encode())
    with open(sys.stdin.fileno() if arguments.file == "-" else arguments.file, "rb") as stream:
        blocks = source.read_blocks(stream)
        head = next(blocks, b"")
        name = detect(head) if arguments.format == "auto" else arguments.format
        profile = FORMATS[name][1](itertools.chain([head], blocks), options)
    if not profile.weights:
        raise InputError.at(1, head.partition(b"\n")[0], f"no stacks in this {name} text, from")
    ignored = [f"--{flag}" for flag in PERF_FLAGS if name != "perf" and getattr(arguments, flag)]
    if options.event and name not in ("perf", "bpftrace"):
        ignored.append("--event-filter")
    if ignored:
        profile.notes.append(f"{' '.join(ignored)}: no effect on {name} text")
    return profile


def write(profile: Profile) -> None:
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False) as output:
        if profile.unit:  # tools/lib/profile/formats/folded_header.h describes this line
            print("#", *(f"{key}={value}" for key, value in profile.unit.items()), 0, file=output)
        for stack in sorted(profile.weights):
            output.write(f"{stack.decode(errors='backslashreplace')} {profile.weights[stack]}\n")


def main() -> int:
    # Like any filter, end quietly on Ctrl-C and when the reader has had enough.
    for name in ("SIGINT", "SIGPIPE"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    arguments = parse_arguments()
    place = "standard input" if arguments.file == "-" else arguments.file
    try:
        profile = fold(arguments)
        place = "standard output"
        write(profile)
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        print(f"foldstacks.py: {place}: {cause}", file=sys.stderr)
        return 1
    for note in profile.notes:
        print(f"foldstacks.py: {note}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
