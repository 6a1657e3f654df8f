"""How long `cst report` takes to join samples with requests and a table, and in how much memory."""
import sqlite3
import sys
from contextlib import closing

from support import REPO, read_json

SCHEMA = REPO / "tools/lib/store/assets/recording.sql"
ROWS = REPO / "tests/bench/join_recording.sql"
MEASURE = """import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], check=True)
print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def write_inputs(directory, count):
    """As many samples as requests. Ids are scattered, which is the slower case."""
    with closing(sqlite3.connect(directory / "run.cst")) as db:
        db.executescript(SCHEMA.read_text())
        db.execute("CREATE TEMP TABLE size AS SELECT ? AS n", (count,))
        db.executescript(ROWS.read_text())
        with open(directory / "requests.csv", "w") as table:
            table.write("request_id,experiment,slice,bytes\n")
            table.writelines(
                f"{key},{'AB'[row % 2]},{('web', 'mobile', 'batch')[row % 3]},{key % 100_000}\n"
                for row, (key,) in enumerate(db.execute("SELECT id_low FROM requests")))


def join(me, count, runs):
    """The median seconds and megabytes."""
    write_inputs(me.dir, count)
    results = sorted(
        tuple(map(float, me.run(
            sys.executable, "-c", MEASURE, me.bin / "cst", "report", "run.cst",
            "--requests", "requests.csv",
            "--where", "experiment=B,latency_class!=fast", "--by", "slice", "-o", "out.json",
            timeout=600).stdout.split()[-2:]))
        for _ in range(runs))
    assert read_json(me.dir / "out.json")["join"]["joined"]["samples"] == count
    for name in ("run.cst", "requests.csv"):
        (me.dir / name).unlink()
    return results[runs // 2]


def bench_join(bench, me):
    seconds, megabytes = join(me, 1_000_000, runs=3)
    bench.row("join: a million samples and requests", seconds, None, at_most=3)
    bench.row("join: its peak memory", megabytes, None, unit="MB", at_most=300)
    large_seconds, large_megabytes = join(me, 10_000_000, runs=1)
    bench.row("join: ten million", large_seconds, seconds, peer_name="a million", at_most=13)
    bench.row("join: their peak memory", large_megabytes, megabytes, peer_name="a million",
              unit="MB")
