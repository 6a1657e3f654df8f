"""Input past a limit of docs/reference/limits.md is refused with its cause, and at little cost.

The kernel holds cst to the caps, so a reader that read on would be killed or run out of memory.
The limits that take a gigabyte to reach are in tests/acceptance/test_large_limits.py.
"""
import gzip
import os

import pytest

from support import read_folded
from support.capped import refusal

MIB = 1 << 20
DEEPEST = 65536


def endless(start, repeated):
    """A gzip file of a few megabytes that unpacks to 2 GiB."""
    return gzip.compress(start) + gzip.compress(repeated * (MIB // len(repeated))) * 2048


@pytest.fixture
def recording(me):
    me.cst("report", "-", "-o", "run.cst", input="app;main;f 3\n")
    return "run.cst"


@pytest.mark.parametrize("suffix", [".folded", ".pb.gz", ".cst"])
def test_the_deepest_stack_survives_every_format(me, suffix):
    line = "f;" * (DEEPEST - 1) + "g 3\n"
    me.cst("report", "-", "-o", "deep" + suffix, input=line)
    assert read_folded(me.cst("report", "deep" + suffix, "-o", "-").stdout) == read_folded(line)


@pytest.mark.parametrize("calls, words", [(DEEPEST, "deeper than the limit of 65536"),
                                          (4 * MIB, "longer than 4 MiB")])
def test_a_folded_line(me, calls, words):
    assert words in refusal(me, "-", input="f;" * calls + "g 3\n")


def test_a_huge_file_is_not_read(me):
    (me.dir / "huge.folded").touch()
    os.truncate(me.dir / "huge.folded", 1024 * MIB + 1)
    assert "limit of 1.00 GiB" in refusal(me, "huge.folded")


@pytest.mark.parametrize("start, repeated, words", [
    (b"request_id,arm\n1,", b"x", "longer than 4 MiB"),
    (b"request_id,arm\n1,\"", b"x\n", "a quote is never closed"),
    (b"request_id" + b"".join(b",c%d" % i for i in range(1000)), b"\n1", "more than 1000 columns"),
    (b'{"request_id":1,"a":' + b'{"a":' * 40, b"1\n", "nested more than 32 deep"),
], ids=["line", "quote", "columns", "nesting"])
def test_a_table_of_requests(me, recording, start, repeated, words):
    (me.dir / "table.gz").write_bytes(endless(start, repeated))
    assert words in refusal(me, recording, "--requests", "table.gz")


def test_a_log_of_requests(me, recording):
    assert "longer than 4 MiB" in refusal(me, recording, "--request-log", "/dev/stdin",
                                          input="1" * 5 * MIB)


@pytest.mark.parametrize("selector, words", [
    ("a=" + "b" * 8192, "at most 8192 bytes"),
    (",".join(["a=b"] * 65), "at most 64 conditions"),
    ("a=~((b{255}){255}){255}", "too large"),
], ids=["bytes", "conditions", "repeats"])
def test_a_selector(me, recording, selector, words):
    assert words in refusal(me, recording, "--where", selector, status=2)
