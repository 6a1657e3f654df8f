"""How fast foldstacks.py folds 100 MB of perf script text, beside a loop that only reads it."""
import random
import sys

from support import REPO

TEXT_BYTES = 100_000_000
READ_LINES = "import sys\nfor line in open(sys.argv[1], 'rb'): pass"
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""
MODULES = ["/opt/shop/bin/cart", "/usr/lib/x86_64-linux-gnu/libc.so.6", "[kernel.kallsyms]"]


def write_perf_text(path):
    """20,000 call paths through 5,000 functions. A leaf is sampled at any of 1,000 addresses."""
    draw = random.Random(1)

    def frame(function, offset):
        name = f"shop::Table<Row>::step_{function}" if function % 4 == 0 else f"handle_{function}"
        address = 0x7f0000400000 + function * 4096 + offset
        return f"\t{address:16x} {name}+{offset:#x} ({MODULES[function % 3]})\n"

    paths = [(0, "")]
    while len(paths) < 20_000:
        function, callers = draw.choice(paths)
        for _ in range(draw.randint(1, 3)):
            callers = frame(function, draw.randrange(8) * 37) + callers
            function = draw.randrange(5000)
        paths.append((function, callers))
    with open(path, "w") as text:
        size = time_s = 0
        while size < TEXT_BYTES:
            function, callers = draw.choice(paths)
            time_s += draw.random() / 1000
            thread = draw.randrange(16)
            size += text.write(f"cart {4100 + thread} [{draw.randrange(8):03}] {time_s:12.6f}: "
                               f"{draw.randrange(200_000, 900_000):10} cycles:P: \n"
                               f"{frame(function, draw.randrange(1000))}{callers}\n")


def bench_foldstacks(bench, me):
    text = me.dir / "perf.txt"
    write_perf_text(text)
    fold = (sys.executable, REPO / "scripts/foldstacks.py", text)
    ours, reading = (TEXT_BYTES / 1e6 / seconds for seconds in bench.medians(
        lambda: me.run(*fold), lambda: me.run(sys.executable, "-c", READ_LINES, text), runs=3))
    bench.row("foldstacks: 100 MB of perf script", ours, None, unit="MB/s", at_least=30)
    bench.row("foldstacks: beside reading lines", ours, reading, "reading", unit="MB/s")
    peak_mb = float(me.run(sys.executable, "-c", PEAK_MEMORY, *fold).stdout)
    bench.row("foldstacks: peak memory", peak_mb, None, unit="MB")
