"""Writes the little of pprof's profile.proto that an upload needs.

Folded text would be simpler, but its rate is a whole number of hertz, and these machines are
sampled far less often than once a second.
"""

import gzip
from collections.abc import Mapping, Sequence

# Field numbers of the message Profile.
SAMPLE_TYPE, SAMPLE, LOCATION, FUNCTION, STRING, PERIOD_TYPE, PERIOD = 1, 2, 4, 5, 6, 11, 12


def varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: int | bytes) -> bytes:
    """Of the fields 1, 2 and so on."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def packed(numbers: Sequence[int]) -> bytes:
    return b"".join(map(varint, numbers))


def encode(stacks: Mapping[tuple[str, ...], int], period_ns: int) -> bytes:
    """Gzipped. Stacks run from root to leaf. A name's index is also its function and location."""
    names = sorted({name for stack in stacks for name in stack})
    strings = ["", "samples", "count", "cpu", "nanoseconds", *names]
    index = {text: place for place, text in enumerate(strings)}
    cpu = message(index["cpu"], index["nanoseconds"])
    parts = [field(SAMPLE_TYPE, message(index["samples"], index["count"])), field(SAMPLE_TYPE, cpu),
             field(PERIOD_TYPE, cpu), field(PERIOD, period_ns)]
    for stack, count in sorted(stacks.items()):
        locations = packed([index[name] for name in reversed(stack)])
        parts.append(field(SAMPLE, message(locations, packed([count, count * period_ns]))))
    for place in (index[name] for name in names):
        parts.append(field(LOCATION, field(1, place) + field(4, message(place))))
        parts.append(field(FUNCTION, message(place, place)))
    parts += [field(STRING, text.encode()) for text in strings]
    return gzip.compress(b"".join(parts), mtime=0)
