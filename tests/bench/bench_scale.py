"""Time and memory of `cst report` on a profile of a usual size, and on one ten times as large.

The usual one has 20,000 different stacks, 20 deep, of 5,000 functions; the other has ten times the
stacks and the functions. Linear growth is a ratio of 10 or less, and caches may add half to that.
"""
import random
import statistics

from support import need_program

USUAL_STACKS, DEPTH, RUNS = 20_000, 20, 3
FORMATS = {"folded": ".folded", "pprof": ".pb.gz", "recording": ".cst"}


def write_profile(me, stacks):
    """Each stack branches off the one before, as those of a real program share their roots."""
    draw = random.Random(1)
    names = [f"module_{i % 97}::function_{i}" for i in range(stacks // 4)]
    stack = draw.choices(names, k=DEPTH)
    with open(me.dir / "made.txt", "w") as file:
        for _ in range(stacks):
            kept = draw.randrange(DEPTH // 2, DEPTH)
            stack[kept:] = draw.choices(names, k=DEPTH - kept)
            file.write(f"app;main;{';'.join(stack)} {draw.randint(1, 20)}\n")
    me.cst("report", "made.txt", *(f"--output={stacks}{suffix}" for suffix in FORMATS.values()))


def bench_readers(bench, me):
    gnu_time = need_program("time")
    sizes = 10 * USUAL_STACKS, USUAL_STACKS
    for stacks in sizes:
        write_profile(me, stacks)

    def cost(name):
        result = me.run(gnu_time, "-f", "%M", "-o", "peak", me.bin / "cst", "report", name)
        return result.elapsed_s, int((me.dir / "peak").read_text()) * 1024 / 1e6

    for name, suffix in FORMATS.items():
        turns = [[cost(f"{stacks}{suffix}") for stacks in sizes] for _ in range(RUNS)]
        for column, (what, unit) in enumerate([("time", "s"), ("peak memory", "MB")]):
            large, usual = (statistics.median(run[column] for run in runs) for runs in zip(*turns))
            bench.row(f"report, {name}, {sizes[0]:,} stacks: {what}", large, usual,
                      peer_name="for a tenth", unit=unit, at_most=15)
