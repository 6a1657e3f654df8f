#!/usr/bin/env python3
"""Checks that includes point only downward, in the order of LIBRARIES in mk/build.mk.

A library may include itself and those after it. A tool or a lab may include itself and any library.
"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "tools/marks"  # cst.h, which anyone may include
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def read_libraries(root: Path) -> list[str]:
    match = re.search(r"^LIBRARIES := (.*)", (root / "mk/build.mk").read_text(), re.MULTILINE)
    if not match:
        sys.exit("mk/build.mk does not set LIBRARIES")
    return [f"tools/lib/{name}" for name in match[1].split()]


def component(root: Path, path: Path) -> str:
    """The directory that a file belongs to, such as tools/count or tools/lib/core."""
    parts = path.relative_to(root).parts
    return "/".join(parts[:3 if parts[:2] == ("tools", "lib") else 2])


def included_files(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The line number and path of each of the project's own files that `source` includes."""
    for number, line in enumerate(source.read_text().split("\n"), 1):
        if match := INCLUDE.match(line):
            directories = (source.parent, root / "tools/lib", root / "tools")
            places = [(directory / match[1]).resolve() for directory in directories]
            found = [path for path in places if path.is_file() and path.is_relative_to(root)]
            if found:
                yield number, found[0]


def violations(root: Path) -> Iterator[str]:
    libraries = read_libraries(root)
    for source in sorted([*root.glob("tools/**/*.[ch]"), *root.glob("labs/**/*.[ch]")]):
        own = component(root, source)
        allowed = libraries[libraries.index(own):] if own in libraries else [own, *libraries]
        for number, header in included_files(root, source):
            if (other := component(root, header)) not in [*allowed, PUBLIC]:
                yield f"{source.relative_to(root)}:{number}: {own} may not include {other}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path.cwd().resolve())) or 0)
