"""Reads the boxes back out of a flame graph's SVG, so that claims are tested on the picture."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from labkit import LabError
from night import CallPath


@dataclass(frozen=True)
class Box:
    left: float  # both as shares of the graph's width
    width: float
    inlined: bool


Graph = dict[CallPath, Box]


def read_graph(path: Path) -> Graph:
    """`main` and the boxes under it."""
    try:
        groups = ElementTree.parse(path).findall("{*}g[@id='boxes']/{*}g")
    except ElementTree.ParseError as error:
        raise LabError(f"{path} is not an SVG file: {error}") from error
    drawn = [(float(rect.attrib["y"]), float(rect.attrib["x"]), float(rect.attrib["width"]),
              group.findtext("{*}title", "").split(" (")[0], "inlined" in group.attrib["class"])
             for group in groups for rect in group.findall("{*}rect")]
    if not drawn:
        return {}
    _, origin, whole, _, _ = min(drawn)
    graph: Graph = {}
    for y, x, width, _, inlined in drawn:
        # A box's callers are those straight above its middle.
        names = [name for top, left, span, name, _ in sorted(drawn)
                 if top <= y and left <= x + width / 2 < left + span]
        if "main" in names:
            graph[tuple(names[names.index("main"):])] = Box((x - origin) / whole, width / whole,
                                                            inlined)
    return graph


def left_to_right(graph: Graph, steps: list[str]) -> list[str]:
    return sorted((step for step in steps if ("main", step) in graph),
                  key=lambda step: graph["main", step].left)


def draw_text(graph: Graph, columns: int = 96) -> str:
    """Three rows of the graph. A box too narrow for its brackets is left out."""
    rows = [[" "] * columns for _ in range(3)]
    for path, box in graph.items():
        start, end = round(box.left * columns), round((box.left + box.width) * columns)
        if len(path) <= len(rows) and (room := end - start - 2) > 0:
            rows[len(path) - 1][start:end] = f"[{path[-1][:room].ljust(room, '.')}]"
    return "\n".join(f"  {''.join(row).rstrip()}" for row in rows)
