"""Turns a stream into large blocks of whole lines, whatever its compression and encoding."""
from __future__ import annotations

import codecs
import gzip
import io
import itertools
import json
import zlib
from typing import Iterable, Iterator

from .model import InputError

BLOCK_BYTES = 1 << 20
LONGEST_LINE_BYTES = 16 << 20
SIGNATURE_BYTES = 1000
GZIP = b"\x1f\x8b"


def read_blocks(stream: io.BufferedReader) -> Iterator[bytes]:
    """Blocks of lines joined by LF. The line break between two blocks belongs to neither."""
    chunks = _chunks(gzip.GzipFile(fileobj=stream) if stream.peek().startswith(GZIP) else stream)
    head = next(chunks, b"")
    if head.startswith(b"PERFILE2"):
        raise InputError("this is perf's binary recording; fold the output of `perf script -i` it")
    # The json module has the standard library's way to tell the Unicode encodings apart.
    texts = codecs.iterdecode(
        itertools.chain([head], chunks), json.detect_encoding(head), "backslashreplace")
    for block in _whole_lines(text.encode() for text in texts):
        if not block.isascii():
            # Joined files have byte order marks in the middle; web pages add no-break spaces.
            block = block.replace(codecs.BOM_UTF8, b"").replace("\xa0".encode(), b" ")
        yield block


def numbered_lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    return enumerate((line for block in blocks for line in block.split(b"\n")), 1)


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    try:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error})") from error


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        if b"\r" in text:
            # A last CR waits for the next chunk, which may begin with its LF.
            text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
            text = text[:-1].replace(b"\r", b"\n") + text[-1:]
        block, line_break, rest = text.rpartition(b"\n")
        if line_break:
            yield block
        elif len(rest) > LONGEST_LINE_BYTES:
            raise InputError(f"not text: a line is longer than {LONGEST_LINE_BYTES >> 20} MB")
    if rest:
        yield rest.rstrip(b"\r")
