"""The ClickHouse store alone, on two shards of this machine: rates and bytes, for sizing.

Each upload has 100 of 20,000 Zipf-distributed stacks of depth 30. CST_BENCH_MACHINES (1,000) sets
the size of the fleet, and CST_BENCH_ROUNDS (30) how many uploads each machine sends.
"""
import os
import time
from pathlib import Path

from support.shard_driver import driver  # noqa: F401

MACHINES = int(os.environ.get("CST_BENCH_MACHINES", 1000))
ROUNDS = int(os.environ.get("CST_BENCH_ROUNDS", 30))
HOUR, DAY = 3600, 86400


def shards_cpu_s(cluster):
    stats = [Path(f"/proc/{shard.process.pid}/stat").read_text() for shard in cluster.shards]
    ticks = [int(field) for stat in stats for field in stat.rsplit(")")[-1].split()[11:13]]
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def disk_bytes(cluster, table, condition="1"):
    return sum(int(shard.sql(
        f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}' "
        f"AND database = '{cluster.database}' AND {condition}") or 0) for shard in cluster.shards)


def timed(cluster, store, *command):
    """Seconds of wall time, and of the shards' CPU time."""
    wall_s, cpu_s = time.perf_counter(), shards_cpu_s(cluster)
    store.ask(*command)
    return time.perf_counter() - wall_s, shards_cpu_s(cluster) - cpu_s


def bench_clickhouse_store(bench, clickhouse, driver):  # noqa: F811
    store = driver(*clickhouse.new_urls())
    start, uploads = int(time.time()) // HOUR * HOUR, MACHINES * ROUNDS

    def row(what, value, unit, **target):
        bench.row(f"ClickHouse: {what}", value, None, unit=unit, **target)

    wall_s, cpu_s = timed(clickhouse, store, "flood", start, MACHINES, ROUNDS)
    row("uploads, making them included", uploads / wall_s, "/s", at_least=500)
    row("shards' CPU to take an upload", cpu_s / uploads, "s")
    row("an upload, as it arrived", disk_bytes(clickhouse, "arrivals") / uploads, "B")
    row(f"reading {uploads:,} fresh uploads", timed(clickhouse, store, "scan", 0, 0, 2**32)[0], "s")
    total = store.total()

    for tier, (name, age) in enumerate([("10 s", 60), ("5 minutes", 4 * HOUR),
                                        ("an hour", 2 * DAY)]):
        _, cpu_s = timed(clickhouse, store, "compact", start + age)
        row(f"shards' CPU to compact an upload to {name}", cpu_s / uploads, "s")
        size = disk_bytes(clickhouse, "buckets", f"toUInt64OrZero(partition) % 4 = {tier}")
        row(f"an upload, in buckets of {name}", size / uploads, "B")
        row(f"reading {ROUNDS * 10} s of the service in those",
            timed(clickhouse, store, "scan", 0, 0, 2**32)[0], "s")
        assert store.total() == store.total(by_host=False) == total
    row("an upload's key", disk_bytes(clickhouse, "seen") / uploads, "B")
