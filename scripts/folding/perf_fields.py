"""The two kinds of line in perf script's text. With -F, any field may be missing.

    COMM PID/TID [CPU] TIME: PERIOD EVENT: PAYLOAD      a header
        ADDRESS SYMBOL+OFFSET (MODULE)                  a frame

Bare numbers are told apart by their columns: perf pads a period to 10 and an address to 16.
"""
from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from .model import Options
from .names import function_name, key_name, module_name

PERIOD_COLUMNS = 11  # each with the space before it
ADDRESS_COLUMNS = 17

# From the time's decimal point on: a search that starts with a literal is several times faster.
_FROM_TIME = re.compile(rb"\.(?<=\d\.)\d+:(?= |$)( +\d+(?= |$))?(?: +(\S+):(?= |$))?")
_EVENT = re.compile(rb"(?:^|(?<=[\d\]])) +([A-Za-z]\S*):(?= |$)| +([A-Za-z]\S*): *$")
_LAST_NUMBER = re.compile(rb" +\d+$")
_THREAD = re.compile(rb"(.*?)(?:(?:^| +)(?:(-?\d+)/)?(-?\d+))?(?: *\[-?\d+\])?"
                     rb"(?:(?<=[\d\]]) +[KUHGgMESp]{1,3})?(?: +\d{4}-\d\d-\d\d [\d:.]+)?$")
_ADDRESS = re.compile(rb" +[0-9a-f]+(?= |$)")
_FRAME = re.compile(rb"\s*([0-9a-f]+)(?: (.*))?$")
_OFFSET = re.compile(rb"\+0x[0-9a-f]+$")
_MODULE_START = re.compile(rb"(?:^| )\((?=[/[])(?!.* \([/[])")
_BARE_MODULE = re.compile(rb"(?:^| )\((?=[^() ]*\)$)")
_KERNEL_MODULE = re.compile(rb"\[(?!unknown)|.*(?:/vmlinu[xz][^/]*|^vmlinux|\.ko(?:\.\w+)?)$")
_JIT_MODULE = re.compile(rb"/(?:perf-\d+\.map|jitted-\d+-\d+\.so)$")


class Header(NamedTuple):
    thread: bytes  # everything before the time
    period: int
    event: bytes
    rest: bytes  # a tracepoint's payload, or the only frame


def parse_header(line: bytes) -> Header | None:
    """A header that has a time or an event, and so cannot be taken for anything else."""
    fields = _FROM_TIME.search(line)
    if fields:
        thread = line[:fields.start()].rstrip(b"0123456789").rstrip()
        period, event = fields.groups(b"")
        if not event and len(period) >= ADDRESS_COLUMNS:
            return Header(thread, 1, b"", line[fields.start(1):])
        return Header(thread, int(period or 1), event, line[fields.end():])
    found = _EVENT.search(line)
    if found:
        return Header(*_split_period(line[:found.start()]), found[1] or found[2],
                      line[found.end():])
    return None


def parse_bare_header(line: bytes) -> Header:
    """Reads any line as a header with neither time nor event."""
    start = _address_column(line)
    return Header(*_split_period(line[:start].rstrip()), b"", line[start:])


def _split_period(text: bytes) -> tuple[bytes, int]:
    number = _LAST_NUMBER.search(text)
    if number and len(number[0]) >= PERIOD_COLUMNS - (number.start() == 0):
        return text[:number.start()], int(number[0])
    return text, 1


def _address_column(text: bytes) -> int:
    """Where the last address starts (one of data may come before it), or else the text's end."""
    start = len(text)
    for address in _ADDRESS.finditer(text):
        if len(address[0]) >= ADDRESS_COLUMNS:
            start = address.start()
    return start


@lru_cache(maxsize=1 << 15)
def frame_in_header(rest: bytes) -> bytes:
    """The frame of a recording without call graphs; empty if there is none."""
    return rest[_address_column(rest):] or (rest if rest.endswith(b")") else b"")


def thread_name(thread: bytes, options: Options) -> bytes:
    fields = _THREAD.match(thread.strip())
    assert fields
    name, pid, tid = key_name(fields[1]), fields[2] or b"?", fields[3] or b"?"
    if options.tid:
        return b"%s-%s/%s" % (name, pid, tid)
    return b"%s-%s" % (name, pid) if options.pid else name


class NotAFrame(Exception):
    pass


class FrameNames(dict[bytes, bytes]):
    """Maps a frame's line to its name. Most lines recur, and then cost one look-up."""

    LIMIT_BYTES = 24 << 20
    ENTRY_BYTES = 100

    def __init__(self, options: Options, java: bool) -> None:
        self._options = options
        self._java = java
        self._bytes = 0
        self._name = lru_cache(maxsize=1 << 16)(self._make_name)

    def __missing__(self, line: bytes) -> bytes:
        # Without perf's tab, `dd 29776 ...` may as well be a header.
        if not line.startswith(b"\t"):
            raise NotAFrame
        frame = _FRAME.match(line)
        if not frame:
            raise NotAFrame
        address, text = frame.groups(b"")
        symbol, offset, module = text.partition(b"+0x")
        if offset:
            text = symbol + module.lstrip(b"0123456789abcdef")
        name = self._name(text, address if self._options.addrs and not offset else b"")
        self._bytes += len(line) + self.ENTRY_BYTES
        if self._bytes > self.LIMIT_BYTES:
            self.clear()
            self._bytes = 0
        self[line] = name
        return name

    def _make_name(self, text: bytes, address: bytes) -> bytes:
        symbol, module = _split_module(text.rstrip())
        jit = _JIT_MODULE.search(module)
        if not symbol and text.startswith(b" "):
            names = [b" "]  # a symbol whose name is empty, as FlameGraph folds it
        elif symbol in (b"", b"[unknown]"):
            names = [module_name(module, address)]
        else:
            # perf-map-agent writes inlined Java methods as caller->callee.
            parts = symbol.split(b"->") if jit and self._java else [symbol]
            names = [function_name(part) for part in parts]
        if self._java:
            names = [name[1:] if name[:1] == b"L" and b"/" in name else name for name in names]
        if self._options.kernel and _KERNEL_MODULE.match(module):
            names[0] += b"_[k]"
        elif self._options.jit and jit:
            names[0] += b"_[j]"
        return b";".join([names[0], *(name + b"_[i]" for name in names[1:])])


def _split_module(text: bytes) -> tuple[bytes, bytes]:
    """Symbols and paths may both hold spaces and brackets, so look for how a module starts."""
    text = text.replace(b" (deleted))", b")")
    start = text.endswith(b")") and (_MODULE_START.search(text) or _BARE_MODULE.search(text))
    if not start:
        return text.strip(), b""
    module = _OFFSET.sub(b"", text[start.end():-1])
    return text[:start.start()].strip(), b"" if module == b"inlined" else module
