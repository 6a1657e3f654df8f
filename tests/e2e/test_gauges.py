"""Snapshots, such as the heap in use, are averaged over time and summed over senders."""
import pytest
from support import read_json
from support.pprof_writer import pprof

MIB = 1 << 20
HEAP = [("alloc_space", "bytes"), ("inuse_space", "bytes")]


@pytest.fixture
def heaps(me):
    """Three snapshots of one heap: 90, 100 and 140 MiB, of which the last has 30 in `leak`."""
    (me.dir / "heaps").mkdir()
    for index, (cache, leak) in enumerate([(90, 0), (100, 0), (110, 30)]):
        (me.dir / f"heaps/{index}.pb.gz").write_bytes(pprof(
            [(["main", "cache"], (500 * MIB, cache * MIB), {"pool": "a"}),
             (["main", "leak"], (0, leak * MIB), {"pool": "b"})], HEAP))
    return [f"heaps/{index}.pb.gz" for index in range(3)]


def test_report_averages_heap_files(me, heaps):
    def report(*options):
        return read_json(me.cst("report", *heaps, "--json", *options).stdout)

    assert me.cst("report", *heaps, "-o", "-").stdout == (
        f"main;cache {100 * MIB}\nmain;leak {10 * MIB}\n")
    grouped = report("--by", "pool")
    assert grouped["weight"] == grouped["unfiltered"]["weight"] == 110 * MIB
    assert [group["weight"] for group in grouped["groups"]] == [100 * MIB, 10 * MIB]
    assert report("--where", "pool=b")["weight"] == 10 * MIB
    assert report("--where", f"input!={heaps[2]}")["weight"] == 95 * MIB
    assert [group["weight"] for group in report("--by", "input")["groups"]] == [
        140 * MIB, 100 * MIB, 90 * MIB]
    assert report("--metric", "alloc_space")["weight"] == 1500 * MIB


def test_averages_of_small_counts_keep_their_total(me):
    for index in range(3):
        (me.dir / f"{index}.pb.gz").write_bytes(pprof(
            [([f"wait{index}_{stack}"], (1,)) for stack in range(20)], [("goroutine", "count")]))
    printed = me.cst("report", "0.pb.gz", "1.pb.gz", "2.pb.gz", "--json").stdout
    assert read_json(printed)["weight"] == 20


def test_diff_compares_the_levels_of_heap_files(me, heaps):
    total = read_json(me.cst("diff", heaps[1], "heaps", "--json").stdout)["total"]
    assert (total["before"], total["unit"]) == (100 * MIB, "bytes on average")
    assert total["after"] == pytest.approx(110 * MIB)
    assert "no rate" in me.cst("diff", *heaps[:2], "--per", "second", status=2).stderr
