"""cst annotate beside `perf annotate`, on one run that both sampled: agreement, and time."""
from support import need_program
from support.annotating import largest_difference, perf_annotate, watch_with_both


def compare(bench, me, function, *command):
    me.need_perf_event()
    perf = need_program("perf")
    ours, theirs = watch_with_both(me, perf, function, *command)
    assert min(sum(ours.values()), sum(theirs.values())) > 1000
    bench.row(f"annotate {function}: largest difference from perf",
              largest_difference(ours, theirs), None, unit="standard errors", at_most=5)
    bench.compare(f"annotate {function}: time", peer_name="perf annotate", at_most=0.5,
                  ours=lambda: me.cst("annotate", function, "run.cst"),
                  peer=lambda: perf_annotate(me, perf, function))


def bench_annotate_a_small_program(bench, me, program):
    compare(bench, me, "churn", program("annotate_subject"), 3000)


def bench_annotate_a_kernel(bench, me):
    compare(bench, me, "kernel_branch", me.cyclelab, "kernel", "--name=branch",
            "--steps=500000000")
