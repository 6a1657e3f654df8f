"""macOS sample: a tree under "Call graph:", in which a count includes those of the callees.

    10 Thread_9001   DispatchQueue_1: com.apple.main-thread  (serial)
    + 10 main  (in cart) + 32  [0x100003f20]  cart.c:40
    + ! 6 drain  (in cart) + 16,20,...  [0x100003e10,0x100003e14,...]

The column of the count gives the depth. A stack's weight is its count less its callees' counts.
"""
from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable

from .model import InputError, Options, Profile
from .names import function_name, module_name
from .source import numbered_lines

SIGNATURE = re.compile(rb"\s*(?:Analysis of sampling |Sampling process \d|Call graph:|\d+ Thread_)")

_NODE = re.compile(rb"([\s+!:|]*)(\d+) +(\S.*)")
_THREAD = re.compile(rb"Thread_[^\s:]+")
_PLACE = re.compile(rb" +\(in (.*?)\)(?= +(?:\+ |\[|load )|  |$)| +\[0x[0-9a-f]+[],]")
_TREE_END = re.compile(rb"\s*(?:Total number in stack|Sort by top of stack|Binary Images:|"
                       rb"Sample analysis of process|Analysis of sampling |```)")


@dataclass
class _Node:
    column: int
    name: bytes
    own_samples: int


def fold(blocks: Iterable[bytes], options: Options) -> Profile:
    profile = Profile()
    path: list[_Node] = []
    in_tree = False
    for number, line in numbered_lines(blocks):
        line = line.rstrip()
        node = _NODE.match(line)
        if not in_tree:
            in_tree = line.lstrip() == b"Call graph:" or bool(node and _THREAD.match(node[3]))
            if not (in_tree and node):
                continue
        if node:
            column, samples = len(node[1]), int(node[2])
            _leave(path, column, profile)
            if path:
                path[-1].own_samples -= samples
                if path[-1].own_samples < 0:
                    raise InputError.at(number, line, "more samples than its caller has left")
            path.append(_Node(column, _name(node[3]), samples))
        elif _TREE_END.match(line):
            in_tree = False
            _leave(path, 0, profile)
        elif line:
            raise InputError.at(number, line, "not a line of sample's call graph")
    _leave(path, 0, profile)
    if in_tree:
        profile.notes.append("the report ends inside its call graph, and may be cut short")
    return profile


def _leave(path: list[_Node], column: int, profile: Profile) -> None:
    """Closes the nodes that cannot be callers of one in this column."""
    while path and path[-1].column >= column:
        if path[-1].own_samples:
            profile.add((node.name for node in path), path[-1].own_samples)
        path.pop()


def _name(text: bytes) -> bytes:
    if thread := _THREAD.match(text):
        return thread[0]
    place = _PLACE.search(text)
    symbol = text[:place.start()] if place else text
    if symbol == b"???":
        return module_name((place and place[1] or b"").replace(b"<unknown binary>", b""))
    return function_name(symbol)
