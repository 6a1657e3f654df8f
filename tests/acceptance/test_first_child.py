"""Without perf_event, a stop in a thread's first fork could break another thread's wait."""
import os

from support import read_folded, share_of

CHILDREN = 400


def sample(me, program, count):
    """Returns the broken waits, and the share of the forks. On one CPU, the child can end
    before cst gets to let its parent go."""
    result = me.run("taskset", "-c", min(os.sched_getaffinity(0)), me.bin / "cst", "sample",
                    "--source", "fallback", "--", program("undisturbed"), "first-children", count)
    stacks = {stack: samples for stack, samples in read_folded(me.dir / "cst.folded").items()
              if "start_first_child" in stack}
    return int(result.stdout.split()[0]), share_of(stacks, "syscall")


def test_a_fork_is_left_alone_beside_a_wait_that_could_break(me, program):
    broken, share = sample(me, program, CHILDREN)
    print(f"{broken} broken waits for {CHILDREN} first children; {share:.1%} of samples in fork")
    assert broken <= CHILDREN / 100 and share < 0.02


def test_a_fork_is_sampled_where_no_wait_could_break(me, program):
    broken, share = sample(me, program, -CHILDREN)
    print(f"{share:.1%} of samples in fork")
    assert broken == 0 and share > 0.04
