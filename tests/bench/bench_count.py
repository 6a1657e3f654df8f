"""What cst count adds to a command that does nothing."""
from support import need_program


def bench_start_up(bench, user):
    perf, hyperfine = need_program("perf"), need_program("hyperfine")
    user.need_perf_event()

    def seconds(command):
        # Starting a process from Python, through setpriv, takes as long as what is measured.
        user.run(hyperfine, "-N", "--warmup=1", "--runs=5", "--export-csv=times.csv", command)
        return float((user.dir / "times.csv").read_text().split(",")[-5])

    bench.compare(f"count -- true, uid {user.uid}", peer_name="perf stat", at_most=0.25,
                  ours=lambda: seconds(f"'{user.bin}/cst' count -- true"),
                  peer=lambda: seconds(f"{perf} stat true"))
