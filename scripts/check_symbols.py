#!/usr/bin/env python3
"""Checks that each global name of a library is defined once, and that every function is used.

The linker says nothing of either: from archives it takes the first definition, and only what is
asked for. This reads the sources, as clang-format lays them out, rather than objects. So it needs
no build, and a function that only arm64 or an optional package uses is not taken for dead.
"""
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from check_includes import component, included_files, read_libraries

PROSE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
# What is outside all functions starts in the first column. Macros, in capitals, are passed over.
FUNCTION = re.compile(r"^(?=\w)(?P<type>[^\n;{}=#]*?\n?)\b(?P<name>[a-z]\w*)\([^;{}]*"
                      r"(?:;|^(?P<body>\{.*?^\}))", re.MULTILINE | re.DOTALL)
VARIABLE = re.compile(r"^(?!extern|typedef|(?:struct|union|enum) \w+;)(?P<type>\w[\w *]*[ *])"
                      r"(?P<name>\w+)(?:\[\w*\])*(?:;| =)", re.MULTILINE)


@dataclass
class Definition:
    name: str
    path: Path
    line: int
    is_function: bool
    is_static: bool


def read_source(root: Path, path: Path) -> tuple[list[Definition], set[str]]:
    """What a file defines, and the names that it uses. Declaring or recursing is no use."""
    code = PROSE.sub(lambda match: "\n" * match[0].count("\n"), (root / path).read_text())
    functions = [match for match in FUNCTION.finditer(code) if match["body"]]
    variables = VARIABLE.finditer(code if path.suffix == ".c" else "")
    defined = [Definition(match["name"], path, code.count("\n", 0, match.start()) + 1,
                          match.re is FUNCTION, "static" in match["type"].split())
               for match in (*functions, *variables)]
    used = names_in(FUNCTION.sub("", code))
    for function in functions:
        used |= names_in(function["body"]) - {function["name"]}
    private = {each.name for each in defined if each.is_static and path.suffix == ".c"}
    return [each for each in defined if each.name not in private], used - private


def names_in(code: str) -> set[str]:
    """Without the members of structs, after a dot or an arrow."""
    return set(re.findall(r"(?<![.\w])(?<!->)\w+", code))


def linked_sources(root: Path, libraries: list[str]) -> list[Path]:
    """A directory that includes no library, such as the workload's, has names of its own."""
    sources = sorted([*root.glob("tools/**/*.[ch]"), *root.glob("labs/**/*.[ch]")])
    users = {component(root, source) for source in sources
             for _, header in included_files(root, source) if component(root, header) in libraries}
    return [source for source in sources if component(root, source) in {*users, *libraries}]


def is_checked(path: Path) -> bool:
    """cst.h and the preloaded library serve other people's programs, and the launcher a linker."""
    return path.parts[0] == "tools" and path.parts[1] not in ("marks", "preload", "cst")


def violations(root: Path) -> Iterator[str]:
    libraries = read_libraries(root)
    definitions: dict[str, list[Definition]] = defaultdict(list)
    used: set[str] = set()
    for source in linked_sources(root, libraries):
        defined, names = read_source(root, source.relative_to(root))
        used |= names
        for each in defined:
            definitions[each.name].append(each)
    for name, places in definitions.items():
        ours = [each for each in places if component(root, root / each.path) in libraries]
        if ours and (others := sorted({str(each.path) for each in places} - {str(ours[0].path)})):
            yield f"{ours[0].path}:{ours[0].line}: {name} is also defined in {', '.join(others)}"
        first = places[0]
        if first.is_function and name not in used and name != "main" and is_checked(first.path):
            yield f"{first.path}:{first.line}: no tool, lab or library uses {name}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path.cwd().resolve())) or 0)
