"""Makes a frame's name from a symbol, so that all addresses in a function fold together."""
from __future__ import annotations

import re
from functools import lru_cache

# Brackets that are part of a name come first, so that they are passed over whole.
_TOKEN = re.compile(rb"\(anonymous namespace\)|\.\([^()]*\)(?=\.)|->|"
                    rb"\boperator ?(?:\(\)|\[\]|<=>|<<?=?|>>?=?|->)|[][(){}<>]")


@lru_cache(maxsize=1 << 16)
def function_name(symbol: bytes) -> bytes:
    """Drops parameter lists and quotes, and replaces the separator of frames."""
    if b"(" in symbol:
        symbol = _without_parameters(symbol) or symbol
    return symbol.replace(b";", b":").translate(None, b"\"'")


def _without_parameters(symbol: bytes) -> bytes:
    depth = 0
    start = None
    for token in _TOKEN.finditer(symbol):
        if token[0] in (b"(", b"<", b"[", b"{"):
            if depth == 0 and token[0] == b"(" and token.start() > 0:
                start = token.start()
            depth += 1
        elif token[0] in (b")", b">", b"]", b"}") and depth > 0:
            depth -= 1
            if depth == 0 and start is not None:
                # A lambda or a local class is named after its function: f(int)::{lambda()#1}.
                rest = symbol[token.end():]
                rest = rest[len(b" const"):] if rest.startswith(b" const::") else rest
                inner = _without_parameters(rest) if rest.startswith(b"::") else b""
                return symbol[:start].rstrip() + inner
    return symbol[:start]


def module_name(path: bytes, address: bytes = b"") -> bytes:
    """What stands for a frame that has no symbol: [libc.so.6], or [libc.so.6 <7f12>]."""
    name = b"unknown" if path in (b"", b"[unknown]") else path.rpartition(b"/")[2]
    return b"[%s%s]" % (name.replace(b";", b":"), b" <%s>" % address if address else b"")


def key_name(key: bytes) -> bytes:
    """A thread's name or another key of a stack, as a root frame."""
    return key.strip().replace(b" ", b"_").replace(b";", b":")


def root_first(stacks: list[list[bytes]], kernel_root: re.Pattern[bytes]) -> list[bytes]:
    """Joins one entry's stacks, each leaf first. Scripts mostly print the kernel's stack before
    the user's; the other order is told by the frame through which the kernel was entered."""
    ordered = sorted((stack for stack in reversed(stacks) if stack),
                     key=lambda stack: bool(kernel_root.match(stack[-1])))
    return [frame for stack in ordered for frame in reversed(stack)]
