"""While names load, cst goes on watching."""
import pytest

from support import read_folded, read_jsonl


@pytest.fixture
def run_slowly(me, program):
    def run(*arguments):
        result = me.run("env", f"LD_PRELOAD={program('slow_names', '-shared', '-fPIC')}",
                        me.bin / "cst", *arguments, "--", program("waiters"), "mutex")
        assert "names are slow" in result.stderr
    return run


@pytest.mark.parametrize("source", ["perf_event", "fallback"])
def test_every_stall_gets_its_stack(me, run_slowly, source):
    if source == "perf_event":
        me.need_perf_event()
    run_slowly("trace", "--source", source, "--stalls", "200ms", "-o", "t.jsonl")
    assert sum("take_lock" in (line.get("stack") or [])
               for line in read_jsonl(me.dir / "t.jsonl")) == 3


def test_threads_that_have_ended_do_not_count_as_running(me, run_slowly):
    run_slowly("sample", "--source", "fallback", "--wall", "-o", "p.folded")
    stacks = read_folded(me.dir / "p.folded")
    running, waiting = (sum(weight for stack, weight in stacks.items() if frame in stack)
                        for frame in ("[running, not sampled]", "take_lock"))
    assert running < waiting / 2
