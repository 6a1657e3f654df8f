"""What watching for stalls costs a program, and how fast a flood of events becomes text."""
import os
import signal
import time
from pathlib import Path

import pytest

from support import read_json
from support.bench import Median
from support.needs import need_program
from support.redis import Redis

CALLS = 500_000
EVENT = "syscalls:sys_enter_getppid"
REDIS_ROUNDS = 25
STALLS = ("trace", "--stalls", "200ms")


def who(user):
    return "as root" if user.is_root else "as a user"


def yardsticks(result):
    """See tests/programs/calibrated.c."""
    return float(result.stdout.split()[-2])


def alone(user, *command):
    time.sleep(1.1)  # until then, the kernel still does perf_event's work at each switch
    return yardsticks(user.run(*command))


def bench_stalls_in_a_flood_of_switches(bench, user, program):
    """While another program has a perf event on any thread, this is several points worse."""
    user.need_perf_event()
    command = (program("calibrated"), "switches", 2000)
    bench.compare(f"--stalls 200ms on 1,000,000 switches in a flood, {who(user)}",
                  ours=lambda: yardsticks(user.cst(*STALLS, "--", *command)),
                  peer=lambda: alone(user, *command), runs=5, warm_up=False, peer_name="alone",
                  unit="yardsticks", at_most=1.1 if user.is_root else 1.03)


def cpu_seconds(pid):
    """Of the threads that it has now."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def bench_stalls_beside_sleepers(bench, user, program):
    user.need_perf_event()
    command = (program("calibrated"), "sleepers", 700)
    bench.compare(f"--stalls 200ms beside 2,000 sleepers, {who(user)}",
                  ours=lambda: yardsticks(user.cst(*STALLS, "--", *command)),
                  peer=lambda: yardsticks(user.run(*command)), runs=5, warm_up=False,
                  peer_name="alone", unit="yardsticks", at_most=1.05)
    cst = user.start(user.bin / "cst", *STALLS, "--", program("calibrated"), "sleepers", 10 ** 6)
    time.sleep(2)
    first_s = cpu_seconds(cst.pid)
    time.sleep(8)
    all_s = cpu_seconds(cst.pid)
    bench.row(f"cst's CPU there, in the first 10 s, {who(user)}", 100 * all_s / 10, None, unit="%",
              at_most=5)
    bench.row(f"cst's CPU there, after the first 2 s, {who(user)}", 100 * (all_s - first_s) / 8,
              None, unit="%", at_most=5)


@pytest.mark.parametrize("client", ["another CPU", "the same CPU"])
def bench_stalls_on_a_loaded_redis(bench, ordinary, client):
    """Left to the scheduler, the two move between these placements, whose throughputs differ by
    half. The machine's speed drifts too, so each watched window is followed at once by one alone.
    The first 1.5 s are not timed: see recorder/procfs/detach.h."""
    ordinary.need_perf_event()
    cpus = sorted(os.sched_getaffinity(0))
    redis = Redis(ordinary)
    server = redis.start("taskset", "-c", cpus[0])
    redis.start_load(10 ** 9, commands="set",
                     wrapper=("taskset", "-c", cpus[0 if client == "the same CPU" else -1]))

    def throughput():
        served, start_s = redis.requests_served(), time.monotonic()
        time.sleep(0.3)
        return (redis.requests_served() - served) / (time.monotonic() - start_s)

    watched, unwatched = [], []
    for _ in range(REDIS_ROUNDS):
        cst = ordinary.start_cst(*STALLS, "-o", "t.jsonl", "-p", server.pid)
        time.sleep(1.5)
        watched.append(throughput())
        cst.send_signal(signal.SIGINT)
        cst.wait(status=None)
        unwatched.append(throughput())
    bench.row(f"Redis under --stalls 200ms, its client on {client}", Median(watched),
              Median(unwatched), peer_name="alone", unit="requests/s", at_least=0.98)


def bench_system_calls_to_text(bench, root, program):
    root.need_tracepoints()
    perf, command = need_program("perf"), (program("getppid"), CALLS)

    def with_tracefs(script):
        """perf would mount tracefs for the whole machine, so it gets a namespace of its own."""
        return root.run("unshare", "--mount", "sh", "-c",
                        "mountpoint -q /sys/kernel/tracing || "
                        f"mount -t tracefs nodev /sys/kernel/tracing; {script}",
                        perf, *command, timeout=300)

    def ours():
        result = root.cst("trace", "-e", EVENT, "-o", "t.txt", "--summary", "s.json",
                          "--", *command)
        summary = read_json(root.dir / "s.json")
        assert (summary["events"], summary["lost"]) == (CALLS, 0)
        return result

    cst, script, trace = bench.medians(
        ours,
        lambda: with_tracefs(f'"$0" record --no-bpf-event -e {EVENT} -o p.data -- "$@" && '
                             '"$0" script -i p.data > p.txt'),
        lambda: with_tracefs(f'"$0" trace -e {EVENT} -o p.txt -- "$@"'), runs=3)
    what = f"trace {CALLS:,} system calls to text"
    bench.row(what, cst, script, peer_name="perf record + script", at_most=0.6)
    bench.row(what, cst, trace, peer_name="perf trace", at_most=1 / 8)
