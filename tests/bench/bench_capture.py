"""What a recording costs a busy Redis, beside no tool and beside a plain `cst sample`.

CST_BENCH_QUICK=1 shortens the runs: enough to see that they work, too little to judge by.
"""
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from support import wait_until
from support.redis import Redis

ROUNDS, REQUESTS = (3, 100_000) if os.environ.get("CST_BENCH_QUICK") else (7, 400_000)


def cpu_s(pid):
    """Of the main thread, which is where cst's run loop is."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def bench_recording_redis(bench, me):
    me.need_perf_event()
    redis = Redis(me)
    server = redis.start()

    def load(output):
        """Requests a second, Redis's CPU microseconds for each, and cst's share of a CPU."""
        cst = output and me.start_cst("sample", "-p", server.pid, "-o", output)
        if cst:
            wait_until(lambda: len(os.listdir(f"/proc/{cst.pid}/fd")) > 10)
            redis.load(REQUESTS // 5, commands="get")  # while it loads names
        start, used, own = time.monotonic(), sum(redis.cpu_seconds()), cpu_s(cst.pid) if cst else 0
        redis.load(REQUESTS, commands="get")
        elapsed, used = time.monotonic() - start, sum(redis.cpu_seconds()) - used
        if cst:
            own = cpu_s(cst.pid) - own
            cst.send_signal(signal.SIGINT)
            cst.wait()
        return REQUESTS / elapsed, used * 1e6 / REQUESTS, 100 * own / elapsed

    rounds = [[load(output) for output in (None, "run.folded", "run.cst")] for _ in range(ROUNDS)]
    bare, sampled, recorded = ([median(column) for column in zip(*runs)] for runs in zip(*rounds))
    what = "record Redis"
    bench.row(f"{what}: requests a second", recorded[0], bare[0], "no tool", unit="/s")
    bench.row(f"{what}: its CPU for a request", recorded[1], bare[1], "no tool", unit="us")
    bench.row(f"{what}: the same", recorded[1], sampled[1], "-o .folded", unit="us")
    bench.row(f"{what}: cst's own CPU", recorded[2], sampled[2], "-o .folded", unit="%")
    with closing(sqlite3.connect(me.dir / "run.cst")) as db:
        lost, seconds = db.execute("SELECT sum(lost), (end_ns - start_ns) / 1e9 "
                                   "FROM streams, run").fetchone()
    bench.row(f"{what}: written", (me.dir / "run.cst").stat().st_size / 1e3 / seconds, None,
              unit="kB/s")
    bench.row(f"{what}: lost", lost, None, unit="records", at_most=0)
