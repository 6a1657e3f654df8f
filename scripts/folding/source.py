"""Turns a stream into large blocks of whole lines, whatever its compression and encoding."""
from __future__ import annotations

import codecs
import itertools
import zlib
from typing import BinaryIO, Iterable, Iterator

from .model import InputError

BLOCK_BYTES = 1 << 20
LONGEST_LINE_BYTES = 16 << 20
SIGNATURE_BYTES = 1000
GZIP_WINDOW = zlib.MAX_WBITS | 16


def read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Blocks of lines joined by LF. The line break between two blocks belongs to neither."""
    head, chunks = _peek(iter(lambda: stream.read(BLOCK_BYTES), b""))
    if head.startswith(b"\x1f\x8b"):
        head, chunks = _peek(_gunzip(chunks))
    if head.startswith(b"PERFILE2"):
        raise InputError("this is perf's binary recording; fold the output of `perf script -i` it")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        chunks = _recode(chunks, "utf-16")
    elif head[1:8:2] == bytes(4):
        chunks = _recode(chunks, "utf-16-le")
    elif head[0:8:2] == bytes(4):
        chunks = _recode(chunks, "utf-16-be")
    for block in _whole_lines(chunks):
        if not block.isascii():
            # Joined files have byte order marks in the middle; web pages add no-break spaces.
            block = block.replace(codecs.BOM_UTF8, b"").replace("\xa0".encode(), b" ")
        yield block


def numbered_lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    return enumerate((line for block in blocks for line in block.split(b"\n")), 1)


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = next(chunks, b"")
    return head, itertools.chain([head], chunks)


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(GZIP_WINDOW)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:
                    member = zlib.decompressobj(GZIP_WINDOW)
                yield member.decompress(chunk, BLOCK_BYTES)
                chunk = member.unused_data.lstrip(b"\0") if member.eof else member.unconsumed_tail
    except zlib.error as error:
        raise InputError(f"the gzip data is damaged ({error})") from error
    if not member.eof:
        raise InputError("the gzip data is cut short")


def _recode(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))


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
