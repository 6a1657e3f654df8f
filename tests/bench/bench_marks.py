"""What a begin and end pair of cst.h costs the program, and how much of a flood arrives."""
from statistics import median

from support import read_json

TRACE = ("trace", "-e", "cst:mark", "-o", "/dev/null", "--summary", "summary.json", "--")


def pair_ns(run):
    """The medians of the program's first and second round."""
    runs = [map(float, run().stdout.split()) for _ in range(3)]
    return [median(column) for column in zip(*runs)]


def bench_marks(bench, me, program):
    cases = program("marks_cases")
    _, unwatched = pair_ns(lambda: me.run(cases, "time_pairs", 10_000_000))
    first_lap, later = pair_ns(lambda: me.cst(*TRACE, cases, "time_pairs", 550_000))
    bench.row("marks: a pair, unwatched", unwatched, None, unit="ns", at_most=10)
    bench.row("marks: a pair, watched", later, None, unit="ns", at_most=200)
    bench.row("marks: a pair, watched, ring's first lap", first_lap, None, unit="ns", at_most=200)
    me.cst(*TRACE, cases, "flood", 1_000_000)
    bench.row("marks: lost of a million made flat out", read_json(me.dir / "summary.json")["lost"],
              None, unit="marks", at_most=1000)
