"""DTrace: entries of aggregations, each its keys, a stack, leaf first, and a value.

      bash
                  libc.so.1`read+0x15
                  bash`main+0x20
                   42

Other keys become root frames. A stack that follows a probe's line and has no value was printed
by stack() or ustack() as an action, and counts once.
"""
from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable

from .model import InputError, Options, Profile
from .names import function_name, key_name, root_first
from .source import numbered_lines

SIGNATURE = re.compile(rb"dtrace: |\s*CPU +ID +FUNCTION:NAME|\s*[^\s`]+`[^\s`]|"
                       rb" {8,}(?:0x[0-9a-f]+|[^\s`][^`]*`[^`]*\+0x[0-9a-f]+)\s*$")

KEY_INDENT = 2
STRING_KEY_COLUMNS = 52
INTEGER_KEY_COLUMNS = 9  # a value has 17

_FRAME = re.compile(rb"[^`]+`[^`]+$|0x[0-9a-f]+$")
_OFFSET = re.compile(rb"\+0x[0-9a-f]+$")
_PROBE = re.compile(rb"\s*\d+ +\d+ +\S*:\S+")
_KEYS = re.compile(rb"-?\d+\s+\S")
_KEYS_AND_VALUE = re.compile(rb"(.*\S)\s{2,}(\d+)$")
_BUCKET = re.compile(rb"(?:[<>]=? )?-?\d+ \|[@ ]* (\d+)$")
_HEADING = re.compile(rb"CPU +ID +FUNCTION:NAME|value +-+ Distribution")
_DROPS = re.compile(rb"dtrace: (\d+) .*drops?\b")
_KERNEL_ROOT = re.compile(rb"(?:unix|genunix|kernel[\w.]*|mach_kernel|vmlinux)`|0xffff\w{12}")


def fold(blocks: Iterable[bytes], options: Options) -> Profile:
    reader = _Reader()
    for number, line in numbered_lines(blocks):
        reader.read_line(number, line.rstrip())
    return reader.finish()


@lru_cache(maxsize=1 << 16)
def _frame_name(text: bytes) -> bytes:
    return function_name(_OFFSET.sub(b"", text))


class _Reader:
    def __init__(self) -> None:
        self._profile = Profile()
        self._drops = 0
        self._saw_frame = False
        self._after_probe = False
        self._last_value = 0
        self._several = False
        # The entry being read.
        self._keys: list[bytes] = []
        self._stacks: list[list[bytes]] = []
        self._table_row = False  # the keys came with a value: an aggregation without stacks
        self._start = (0, b"")
        self._lone_number: int | None = None  # a key if a frame follows, else a value
        self._histogram: int | None = None

    def read_line(self, number: int, line: bytes) -> None:
        text = line.lstrip()
        if not text:
            self._read_blank()
        elif text.startswith(b"dtrace: ") or _HEADING.match(text):
            self._drops += sum(map(int, _DROPS.findall(text)))
        elif _PROBE.match(line):
            self._end_without_value()
            self._after_probe = True
        elif bucket := _BUCKET.match(text):
            self._histogram = (self._histogram or 0) + int(bucket[1])
        elif text.isdigit():
            self._read_number(line)
        elif self._stacks and text.startswith(b"-") and text[1:].isdigit():
            raise InputError.at(number, line, "a stack cannot have a negative weight")
        elif _FRAME.match(text) or (len(line) - len(text) > KEY_INDENT and not _KEYS.match(text)
                                    and not _KEYS_AND_VALUE.match(text)):
            self._add_frame(number, text)
        elif self._stacks and (last := _KEYS_AND_VALUE.match(text)):
            self._add_keys(last[1])
            self._end_entry(int(last[2]))
        elif self._stacks and self._stacks[-1] and line == text:
            raise InputError.at(number, line, "neither a frame nor the value of a DTrace stack")
        elif line != text:
            if not self._stacks:
                self._keys = []
                self._table_row = bool(_KEYS_AND_VALUE.match(text)) and (
                    len(line) != STRING_KEY_COLUMNS + INTEGER_KEY_COLUMNS)
            self._add_keys(text)

    def finish(self) -> Profile:
        self._read_blank()
        self._end_without_value()
        if self._drops:
            self._profile.notes.append(f"DTrace dropped {self._drops} records")
        if self._several:
            self._profile.notes.append("the values do not ascend: if these are several "
                                       "aggregations, they have been added together")
        return self._profile if self._saw_frame else Profile()

    def _read_blank(self) -> None:
        value = self._lone_number if self._histogram is None else self._histogram
        if value is not None:
            self._end_entry(value)
        elif self._stacks and self._stacks[-1]:
            self._stacks.append([])
        elif self._table_row and not self._stacks:
            self._keys = []

    def _read_number(self, line: bytes) -> None:
        if self._stacks or self._keys or self._lone_number is not None:
            self._take_number_as_key()
            self._end_entry(int(line))
        elif len(line) == INTEGER_KEY_COLUMNS:
            self._add_keys(line)
        else:
            self._lone_number = int(line)

    def _take_number_as_key(self) -> None:
        if self._lone_number is not None:
            self._keys.append(b"%d" % self._lone_number)
            self._lone_number = None

    def _add_keys(self, text: bytes) -> None:
        self._keys += map(key_name, re.split(rb"\s{2,}", text.strip()))

    def _add_frame(self, number: int, text: bytes) -> None:
        self._take_number_as_key()
        if not self._stacks:
            self._stacks, self._start = [[]], (number, text)
        self._stacks[-1].append(_frame_name(text))
        self._saw_frame = True

    def _end_without_value(self) -> None:
        if self._stacks and not self._after_probe:
            raise InputError.at(*self._start, "this stack has no value after it")
        if self._stacks:
            self._end_entry(1)

    def _end_entry(self, value: int) -> None:
        self._profile.add(self._keys + root_first(self._stacks, _KERNEL_ROOT), value)
        self._several |= value < self._last_value and self._histogram is None
        self._last_value = value
        self._keys, self._stacks, self._after_probe = [], [], False
        self._table_row = False
        self._lone_number = self._histogram = None
