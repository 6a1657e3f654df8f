"""bpftrace: entries of maps, in which a key may be a stack, leaf first, one frame a line.

    @name[bash,
        vfs_read+153
        ksys_read+103
    ,
        read+18
    ]: 42

Other keys become root frames. Text between entries is the script's own, and is passed over.
"""
from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from typing import Iterable

from .model import InputError, Options, Profile, listing
from .names import function_name, key_name, root_first
from .source import numbered_lines

SIGNATURE = re.compile(rb"\s*@\w*\[|Attach(?:ing|ed) \d+ probe")

_START = re.compile(rb"\s*(?:\^C)?(@\w*)\[(.*)")
_END = re.compile(rb"(.*)\]:(?: +(.*))?$")
_VALUE = re.compile(rb"(\d+)$|count \d+, average \d+, total (\d+)$|\{.*\.total = (\d+) \}$")
_BUCKET = re.compile(rb"[\[(].*[\])] +(\d+) \|[@ ]*\|$")
_FRAME = re.compile(rb"(?:[0-9a-f]{4,} (?=\S))?(?:\[inlined\] )?(.*?)"
                    rb"(?:\+(?:\d+|0x[0-9a-f]+))?(?:@\S+:\d+)?(?: \((?:[/[].*|unknown)\))?$")
_LOST = re.compile(rb"Lost (\d+) events")
_KERNEL_ROOT = re.compile(rb"entry_|asm_|ret_from_|el[01]\w*_|system_call|(?:0x)?ffff[0-9a-f]{12}|"
                          rb"(?:secondary|common)_startup|(?:async_)?page_fault|apic_timer_")


class _Entry:
    def __init__(self, name: bytes, number: int, line: bytes) -> None:
        self.name, self.number, self.line = name, number, line
        self.keys: list[bytes] = []
        self.stacks: list[list[bytes]] = [[]]

    def add_keys(self, text: bytes) -> None:
        self.keys += filter(None, map(key_name, text.split(b",")))
        self.stacks.append([])

    def frames(self) -> list[bytes]:
        return self.keys + root_first(self.stacks, _KERNEL_ROOT)

    def unfinished(self) -> InputError:
        return InputError.at(self.number, self.line, "this entry has no closing `]: VALUE`")


class _Reader:
    def __init__(self) -> None:
        self.maps: defaultdict[bytes, Profile] = defaultdict(Profile)
        self.with_stacks: dict[bytes, None] = {}  # a set in order of appearance
        self.bad_values: dict[bytes, InputError] = {}
        self.lost = 0
        self.entry: _Entry | None = None
        self._histogram: _Entry | None = None

    def read_line(self, number: int, line: bytes) -> None:
        if start := _START.match(line):
            if self.entry:
                raise self.entry.unfinished()
            self.entry, self._histogram = _Entry(start[1], number, line), None
            line = start[2]
        if self.entry is None:
            self._read_between_entries(line)
        elif end := b"]:" in line and _END.match(line):
            self.entry.add_keys(end[1])
            self._close(self.entry, end[2], number, line)
        elif start or line.lstrip().startswith(b","):
            self.entry.add_keys(line)
        elif line:
            self.entry.stacks[-1].append(_frame_name(line.lstrip()))

    def _read_between_entries(self, line: bytes) -> None:
        if self._histogram and (bucket := _BUCKET.match(line)):
            self.maps[self._histogram.name].add(self._histogram.frames(), int(bucket[1]))
        elif lost := _LOST.match(line):
            self.lost += int(lost[1])
        elif not line:
            self._histogram = None

    def _close(self, entry: _Entry, text: bytes | None, number: int, line: bytes) -> None:
        self.entry = None
        if any(entry.stacks):
            self.with_stacks[entry.name] = None
        if not text:
            self._histogram = entry
        elif value := _VALUE.match(text):
            self.maps[entry.name].add(entry.frames(), int(b"".join(value.groups(b""))))
        else:
            self.bad_values.setdefault(
                entry.name, InputError.at(number, line, "the value is not a count or a sum"))


@lru_cache(maxsize=1 << 16)
def _frame_name(text: bytes) -> bytes:
    frame = _FRAME.match(text)
    assert frame
    return function_name(frame[1])


def fold(blocks: Iterable[bytes], options: Options) -> Profile:
    reader = _Reader()
    for number, line in numbered_lines(blocks):
        reader.read_line(number, line.rstrip())
    if reader.entry:
        raise reader.entry.unfinished()
    if not reader.with_stacks:
        return Profile()
    # Maps may hold different units, so only one is folded.
    name = b"@" + options.event.lstrip(b"@") if options.event else next(iter(reader.with_stacks))
    if name not in reader.with_stacks:
        raise InputError(f"no stacks in {listing([name])}; try: {listing(reader.with_stacks)}")
    if name in reader.bad_values:
        raise reader.bad_values[name]
    profile = reader.maps[name]
    if len(reader.with_stacks) > 1 and not options.event:
        first, *others = reader.with_stacks
        profile.notes.append(f"folded {listing([first])} and left out {listing(others)}; "
                             "choose with --event-filter")
    if reader.lost:
        profile.notes.append(f"bpftrace lost {reader.lost} events")
    return profile
