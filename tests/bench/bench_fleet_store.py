"""The SQLite store's size, rate and query time. fleet_fill.c says what load it simulates."""
import json
import statistics
import time

from support import REPO


def fill(me, program, hosts, seconds, machines_per_host=1, last_compaction_s=0):
    libraries = [REPO / f"build/release/lib{name}.a"
                 for name in ("fleet", "store", "profile", "base")]
    driver = program("../bench/fleet_fill", *libraries, "-lsqlite3", "-ljansson",
                     "-lm")
    result = json.loads(me.run(driver, "fleet.db", hosts, machines_per_host, seconds,
                               last_compaction_s, timeout=600).stdout)
    assert result["samples"] == hosts * machines_per_host * seconds * 20
    return result


def bench_machine_week(bench, me, program):
    result = fill(me, program, hosts=1, seconds=7 * 86400)
    size = sum(path.stat().st_size for path in me.dir.glob("fleet.db*"))
    bench.row(f"fleet store: a simulated machine-week, {result['stacks'] / result['uploads']:.0f} "
              "stacks an upload", size / 1e6, None, unit="MB", at_most=10)


def bench_uploads(bench, me, program):
    """Five minutes of 5,000 machines, without HTTP, and their compaction into the next tier."""
    result = fill(me, program, hosts=5000, seconds=300, last_compaction_s=3 * 3600)
    uploads = result["uploads"]
    bench.row("fleet store: uploads, compaction included", uploads / result["fill_s"], None,
              unit="/s", at_least=500)
    bench.row("fleet store: CPU to put an upload", result["put_cpu_s"] / uploads, None,
              at_most=0.0005)
    bench.row("fleet store: CPU to compact it", result["compact_cpu_s"] / uploads, None)
    bench.row("fleet store: CPU of the longest compaction step", result["longest_step_s"], None)


def bench_hour_of_a_service(bench, me, program, serve):
    """The sums over hosts are those of 5,000 machines. To fill them quickly, 100 hosts each upload
    the samples of 50, so the rows by host, which this query skips, are fewer than they would be.
    Each query goes to a new server. The kernel has the file cached."""
    result = fill(me, program, hosts=100, machines_per_host=50, seconds=3600)
    bench.row("fleet store: scan of a simulated hour of 5,000 machines", result["scan_s"], None)
    seconds = []
    for _ in range(3):
        server = serve()
        began = time.monotonic()
        answer = server.query('{service="edge"}', result["from_s"], result["to_s"])
        seconds.append(time.monotonic() - began)
        assert answer["samples"] == result["samples"]
        server.stop()
    bench.row("fleet store: that hour from /api/query", statistics.median(seconds), None, at_most=1)
