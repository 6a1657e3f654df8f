"""What cst agent costs at 20 samples a second, beside one busy thread with 20,000 Zipf stacks.

Its own threads' CPU time is read from /proc, after start-up. The kernel takes each sample on the
workload's time, so the workload times its own interruptions. At 20 a second those of the agent
vanish among the kernel's ticks: they are measured at ten times the rate, against no agent at all.

CST_BENCH_QUICK=1 shortens the runs: enough to see that they work, too little to judge by.
"""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support import read_json, wait_until
from support.fleet import OFFLINE, Server

QUICK = bool(os.environ.get("CST_BENCH_QUICK"))
WARM_UP_S, WATCH_S, TURN_MS, TURNS = (11, 20, 1000, 3) if QUICK else (15, 60, 2000, 5)
MAGNIFIED = 10


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def kernels_part(bench, me, subject):
    def interrupted(*prefix):
        times = read_json(me.run(*prefix, subject, "zipf", TURN_MS).stdout)
        return times["interrupted_ns"] / times["cpu_ns"]

    watched, alone = bench.medians(
        lambda: interrupted(me.bin / "cst", "agent", "--db", "magnified.db", "-F", 20 * MAGNIFIED,
                            "--"), interrupted, runs=TURNS, warm_up=False)
    return (watched - alone) / MAGNIFIED


@pytest.mark.parametrize("outlet", ["server", "db"])
def bench_agent_cost(bench, me, program, outlet):
    me.need_perf_event()
    subject = program("agent_subject", "-fomit-frame-pointer")
    in_kernel = kernels_part(bench, me, subject)
    where = ["--db", "own.db"] if outlet == "db" else ["--server", Server(me).url, "--spool", "s"]
    workload = me.start_cst("agent", *where, "--", "sh", "-c",
                            'echo pid $$; exec "$0" zipf 1000000', subject, env=OFFLINE)
    pids = workload.pid, int(wait_until(lambda: re.search(r"pid (\d+)\n", workload.stdout))[1])
    time.sleep(WARM_UP_S)
    before = [cpu_ns(pid) for pid in pids]
    time.sleep(WATCH_S)
    own_ns, busy_ns = (cpu_ns(pid) - was for pid, was in zip(pids, before))
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pids[0]}/status").read_text())[1])
    workload.send_signal(signal.SIGTERM)
    workload.wait(status=128 + signal.SIGTERM)

    what = f"agent --{outlet}"
    bench.row(f"{what}: its own threads", 100 * own_ns / busy_ns, None, unit="% of a CPU")
    bench.row(f"{what}: the kernel's part", 100 * in_kernel, None, unit="% of a CPU")
    bench.row(f"{what}: in all", 100 * (own_ns / busy_ns + in_kernel), None, unit="% of a CPU",
              at_most=0.1)
    bench.row(f"{what}: peak memory", peak_kb * 1024 / 1e6, None, unit="MB", at_most=50)
