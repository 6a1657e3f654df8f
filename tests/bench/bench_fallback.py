"""What sampling with ptrace costs a busy thread, at the default rate.

CST_BENCH_QUICK=1 shortens the runs: enough to see that they work, too little to judge by.
"""
import os
import statistics

from support import read_json

PAIRS, ROUNDS = (3, 150) if os.environ.get("CST_BENCH_QUICK") else (15, 400)


def bench_slowdown_of_a_busy_thread(bench, ordinary, program):
    command = [program("fixed_work", "-fomit-frame-pointer", "-g0"), ROUNDS]
    prefixes = {"alone": [], "sampled": [program("no_perf"), ordinary.bin / "cst", "sample",
                                         "--summary", "s.json", "--"]}
    seconds = {name: [] for name in prefixes}
    for pair in range(PAIRS):
        for name in list(prefixes)[::-1 if pair % 2 else 1]:
            times = read_json(ordinary.run(*prefixes[name], *command).stdout)
            seconds[name].append((times["end_ns"] - times["start_ns"]) / 1e9)
    summary = read_json(ordinary.dir / "s.json")
    assert summary["source"] == "ptrace" and summary["samples"]

    ratio = statistics.median(a / b for a, b in zip(seconds["sampled"], seconds["alone"]))
    alone_s = statistics.median(seconds["alone"])
    bench.row(f"sample with ptrace, {summary['rate_hz']:g} Hz, {PAIRS} pairs: run time",
              ratio * alone_s, alone_s, "unsampled", at_most=1.05)
