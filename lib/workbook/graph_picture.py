"""Draw a LangGraph graph. LangGraph's own pictures need a web service, or a script in the page."""

import cmath
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from workbook.base.output import GREY
from workbook.traffic.diagram import COLOURS

# Drawn at twice the size that is shown. A point is a complex number: x + y * 1j.
CELL, BOX = 380 + 170j, 230 + 72j


@dataclass(frozen=True, repr=False)
class Picture:
    text: str
    png: bytes
    width: int

    def __repr__(self) -> str:
        return self.text

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png, {"width": self.width, "alt": self.text}


def draw(compiled: Any) -> Picture:
    """Nodes from left to right, in the order of reaching them. A conditional edge is dashed."""
    graph = compiled.get_graph()
    columns = _columns(graph)
    rows = max(map(len, columns))
    centres = {
        name: complex((x + 0.5) * CELL.real, (y + 0.5 + (rows - len(column)) / 2) * CELL.imag)
        for x, column in enumerate(columns)
        for y, name in enumerate(column)
    }
    image = Image.new("RGBA", (int(len(columns) * CELL.real), int(rows * CELL.imag)))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(28)
    pairs = {(edge.source, edge.target) for edge in graph.edges}
    for edge in graph.edges:
        if edge.source != edge.target:
            two_way = (edge.target, edge.source) in pairs
            _arrow(pen, centres[edge.source], centres[edge.target], edge.conditional, two_way)
    for name, centre in centres.items():
        colour = GREY if name.startswith("__") else COLOURS["MCP"]
        pen.rounded_rectangle([_xy(centre - BOX / 2), _xy(centre + BOX / 2)], 16, fill=colour)
        label = name.strip("_").upper() if name.startswith("__") else name
        pen.text(_xy(centre), label, fill="white", font=font, anchor="mm")
    image.save(png := BytesIO(), "PNG")
    lines = [f"{e.source} {'- ->' if e.conditional else '--->'} {e.target}" for e in graph.edges]
    return Picture("\n".join(lines), png.getvalue(), image.width // 2)


def _columns(graph: Any) -> list[list[str]]:
    columns, left = [["__start__"]], [name for name in graph.nodes if name != "__start__"]
    while left:
        reached = {edge.target for edge in graph.edges if edge.source in columns[-1]}
        columns.append([name for name in left if name in reached] or left)
        left = [name for name in left if name not in columns[-1]]
    return columns


def _arrow(
    pen: ImageDraw.ImageDraw, start: complex, end: complex, dashed: bool, aside: bool
) -> None:
    way = (end - start) / abs(end - start)
    shift = way * 12j if aside else 0
    line = [start + shift + way * step for step in range(int(abs(end - start)))]
    line = [point for point in line if not (_in_box(point - start) or _in_box(point - end))]
    for at in range(0, len(line) - 16, 16):
        pen.line([_xy(line[at]), _xy(line[at + (8 if dashed else 16)])], fill=GREY, width=4)
    barbs = [line[-1] - way * cmath.rect(22, angle) for angle in (-0.4, 0.4)]
    pen.polygon([_xy(point) for point in (line[-1], *barbs)], fill=GREY)


def _in_box(offset: complex) -> bool:
    return abs(offset.real) < BOX.real / 2 + 4 and abs(offset.imag) < BOX.imag / 2 + 4


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
