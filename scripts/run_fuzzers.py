#!/usr/bin/env python3
"""Runs libFuzzer programs, one to a CPU, and says what each found: `make fuzz`.

What a fuzzer learns stays in corpus/ beside it, for the next run. An input that fails is saved in
findings/; give its path to the fuzzer to see the failure again.
"""
import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SEEDS = Path(__file__).resolve().parents[1] / "tests" / "fuzz" / "seeds"
LIMITS = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=65536"]


def fuzz(program: Path, seconds: int) -> bool:
    name = program.name.removeprefix("fuzz_")
    corpus, findings = program.parent / "corpus" / name, program.parent / "findings"
    for directory in (corpus, findings):
        directory.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([str(program), f"-max_total_time={seconds}", *LIMITS,
                           f"-artifact_prefix={findings}/{name}-", str(corpus), str(SEEDS / name)],
                          capture_output=True, text=True, errors="replace")
    if done.returncode:
        report = [line for line in done.stderr.splitlines() if not re.match(r"#\d+\t", line)]
        print(f"{name}: FAILED", *(line[:200] for line in report[-60:]), sep="\n", flush=True)
    else:
        runs, edges = re.findall(r"^#(\d+)\tDONE +cov: (\d+)", done.stderr, re.M)[-1]
        print(f"{name}: nothing found in {int(runs):,} inputs, which took {edges} branches",
              flush=True)
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the fuzzers were built")
    parser.add_argument("names", nargs="*", help="only these")
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    options = parser.parse_args()
    names = options.names or sorted(directory.name for directory in SEEDS.iterdir())
    if unknown := [name for name in names if not (SEEDS / name).is_dir()]:
        parser.error(f"no fuzzer {unknown[0]}; {SEEDS} has a directory for each")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(
            lambda name: fuzz(options.directory / f"fuzz_{name}", options.seconds), names))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
