"""What the preloaded object costs a program, and how close its totals come."""
import sqlite3
from contextlib import closing
from statistics import median

RECORD = ("sample", "--metric", "memory,network", "-o", "run.cst", "--")
CALLS = (("malloc and free", 10), ("send and recv", 400), ("a write to a file", 400))


def call_ns(run):
    runs = [map(float, run().stdout.split()) for _ in range(3)]
    return [median(column) for column in zip(*runs)]


def bench_preload(bench, ordinary, program):
    subject = program("preload_subject", "-std=c++17")
    alone = call_ns(lambda: ordinary.run(subject, "time", 500_000))
    watched = call_ns(lambda: ordinary.cst(*RECORD, subject, "time", 500_000))
    for (name, most), before, after in zip(CALLS, alone, watched):
        bench.row(f"preload: added to {name}", after - before, None, unit="ns", at_most=most)

    truth = ordinary.cst(*RECORD, subject, "storm", 30_000).stdout.split()
    with closing(sqlite3.connect(ordinary.dir / "run.cst")) as file:
        total, = file.execute("SELECT sum(weight) FROM samples JOIN streams ON streams.id = stream "
                              "WHERE name = 'allocated'").fetchone()
    error = abs(total / sum(map(int, truth[1::2])) - 1)
    bench.row("preload: error of a storm's total", 100 * error, None, unit="%", at_most=5)
