"""Small files that unpack without end are refused. These limits take gigabytes to reach."""
import gzip

import pytest

from support.capped import refusal

MIB = 1 << 20
EMPTY_SAMPLE = b"\x12\x00"  # two bytes of a pprof file, and some seventy once decoded


@pytest.mark.parametrize("repeated, mib, words", [
    (b"a 1\n", 8192, "unpacked, it exceeds the limit of 1.00 GiB"),
    (EMPTY_SAMPLE + b"\x48\x01", 256, "decoded, it exceeds the limit of 2.00 GiB"),
], ids=["unpacked", "decoded"])
def test_a_small_file_that_grows(me, repeated, mib, words):
    (me.dir / "bomb.gz").write_bytes(gzip.compress(repeated * (MIB // len(repeated))) * mib)
    assert words in refusal(me, "bomb.gz", memory_mib=3072, cpu_seconds=20)
