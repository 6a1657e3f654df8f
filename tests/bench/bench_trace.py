"""What watching for stalls costs a server, and how fast a flood of events becomes text."""
from support import read_json
from support.needs import need_program
from support.redis import Redis

CALLS = 500_000
EVENT = "syscalls:sys_enter_getppid"
REQUESTS = 100_000


def bench_stalls_on_a_loaded_redis(bench, user):
    user.need_perf_event()
    redis = Redis(user)

    def throughput(*wrapper):
        redis.start(*wrapper)
        elapsed_s = redis.load(REQUESTS, commands="set,get").elapsed_s
        redis.stop()
        return 2 * REQUESTS / elapsed_s

    bench.compare(f"Redis under trace --stalls 200ms, as {'root' if user.is_root else 'a user'}",
                  ours=lambda: throughput(user.bin / "cst", "trace", "--stalls", "200ms",
                                          "-o", "t.jsonl", "--"),
                  peer=throughput, peer_name="alone", unit="requests/s", at_least=0.9)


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
