"""The ClickHouse store alone, on two shards of this machine: rates and bytes, for sizing.

Each upload has 100 of 20,000 Zipf-distributed stacks of depth 30. The shards keep their files
in memory if they can (support/clickhouse.py), so no disk's speed is measured.
"""
import time

from support.shard_driver import driver  # noqa: F401
from support.process import cpu_seconds

HOUR, DAY = 3600, 86400
START = int(time.time()) // HOUR * HOUR


def shards_cpu_s(cluster):
    return sum(cpu_seconds(shard.process.pid) for shard in cluster.shards)


def disk_bytes(cluster, table, condition="1"):
    return sum(int(shard.sql(
        f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}' "
        f"AND database = '{cluster.database}' AND {condition}") or 0) for shard in cluster.shards)


def timed(cluster, store, *command):
    """Seconds of wall time, and of the shards' CPU time."""
    wall_s, cpu_s = time.perf_counter(), shards_cpu_s(cluster)
    store.ask(*command)
    return time.perf_counter() - wall_s, shards_cpu_s(cluster) - cpu_s


def row(bench, what, value, unit, **target):
    bench.row(f"ClickHouse: {what}", value, None, unit=unit, **target)


def bench_5000_machines(bench, clickhouse, driver):  # noqa: F811
    store, uploads = driver(*clickhouse.new_urls()), 10_000
    wall_s, cpu_s = timed(clickhouse, store, "flood", START, 5000, 2)
    row(bench, "uploads through one store", uploads / wall_s, "/s", at_least=500)
    row(bench, "shards' CPU to take an upload", cpu_s / uploads, "s")
    row(bench, "an upload, as it arrived", disk_bytes(clickhouse, "arrivals") / uploads, "B")
    everything = ("scan", 0, 0, 2**32)
    row(bench, "reading 20 s before sealing", timed(clickhouse, store, *everything)[0], "s")
    total = store.total()
    _, cpu_s = timed(clickhouse, store, "compact", START + 60)
    row(bench, "shards' CPU to seal an upload", cpu_s / uploads, "s")
    row(bench, "an upload's key", disk_bytes(clickhouse, "seen") / uploads, "B")

    table = f"{clickhouse.database}.buckets"
    for shard in clickhouse.shards:
        shard.sql(f"INSERT INTO {table} SELECT piece, by_host, series, start_s + 20 + 20 * "
                  "arrayJoin(range(179)), lost, dropped, uploads, skew_ns, stacks, samples, "
                  f"weights FROM {table} WHERE by_host = 0")
    wall_s, cpu_s = timed(clickhouse, store, *everything)
    row(bench, "reading a fresh hour (those 20 s, repeated)", wall_s, "s", at_most=1)
    row(bench, "shards' CPU for that", cpu_s, "s")
    assert store.total(by_host=False) == 180 * total


def bench_a_machine_week(bench, clickhouse, driver):  # noqa: F811
    """The rollup without hosts is included, and is a larger share here than in a large fleet."""
    store, machines, hour_bytes = driver(*clickhouse.new_urls()), 20, []
    store.ask("flood", START, machines, 360)
    total = store.total()
    for tier, (name, age) in enumerate([("10 s", HOUR), ("5 minutes", 4 * HOUR),
                                        ("an hour", 2 * DAY)]):
        _, cpu_s = timed(clickhouse, store, "compact", START + age)
        row(bench, f"shards' CPU to compact an upload to {name}", cpu_s / machines / 360, "s")
        in_tier = f"toUInt64OrZero(partition) % 4 = {tier}"
        hour_bytes.append(disk_bytes(clickhouse, "buckets", in_tier) / machines)
        row(bench, f"a machine-hour in buckets of {name}", hour_bytes[-1] / 1000, "kB")
        assert store.total() == store.total(by_host=False) == total
    keys = disk_bytes(clickhouse, "seen") / machines
    week = 2 * hour_bytes[0] + 22 * hour_bytes[1] + 144 * hour_bytes[2] + 168 * keys
    row(bench, "a machine-week, computed from those, with keys", week / 1e6, "MB", at_most=10)
