#!/usr/bin/env python3
"""Runs the benchmarks named on the command line, or all of them, and prints one table.

A missed target is shown in the table. Only a benchmark that breaks makes the run fail.
tests/support/bench.py says how to write one.
"""
import sys
from pathlib import Path

import pytest


def main(names):
    known = {path.stem.removeprefix("bench_"): str(path)
             for path in sorted(Path(__file__).parent.glob("bench_*.py"))}
    for name in names:
        if name not in known:
            sys.exit(f"no benchmark '{name}'. There are: {', '.join(known)}")
    if not known:
        sys.exit("there are no benchmarks")
    return pytest.main(["-q", "-o", "python_files=bench_*.py", "-o", "python_functions=bench_*",
                        *(known[name] for name in names or known)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
