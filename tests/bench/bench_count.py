"""What cst count adds to a command that does nothing."""
import sys

from support import need_program

# Runs as the user: starting each command through setpriv would take as long as what is measured.
TIMER = """
import os, statistics, sys, time
times = []
for _ in range(5):
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    times.append(time.perf_counter() - start)
    assert status == 0
print(statistics.median(times))
"""


def bench_start_up(bench, user):
    perf = need_program("perf")
    user.need_perf_event()

    def seconds(*argv):
        return float(user.run(sys.executable, "-Sc", TIMER, *argv).stdout)

    bench.compare(f"count -- true, uid {user.uid}", peer_name="perf stat", at_most=0.25,
                  ours=lambda: seconds(user.bin / "cst", "count", "--", "true"),
                  peer=lambda: seconds(perf, "stat", "true"))
