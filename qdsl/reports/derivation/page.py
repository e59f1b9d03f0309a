"""Breaking lines to the width of a screen or of a page, and setting them out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from qdsl.reports.derivation.measure import height, width
from qdsl.reports.derivation.printing import NEVER, Piece, joined

_COLUMNS = 110
_POINTS = 335.0  # LaTeX's article class gives 345
_PAGE = 545.0  # points, of the 550 that LaTeX's article class gives
_HEADING = r"& \mathbf"
_QUAD = 10.0
_CELL_COLUMNS, _CELL_POINTS = 24, 78.0  # for each cell of a table but the last
_TABLE_ROWS = 12  # a page cannot break inside an array

Run = Sequence[Piece]


class Paragraph(NamedTuple):
    indent: int
    run: Run


class Table(NamedTuple):
    rows: Sequence[Sequence[Run]]


Block = Paragraph | Table


class Font(NamedTuple):
    """A size of type, and the room that it takes as a share of 10 pt's."""

    command: str
    width: float
    height: float
    gap: str  # between rows


FONTS = (
    Font("", 1.0, 1.0, "[-3pt]"),
    Font(r"\footnotesize", 0.88, 0.87, "[-2pt]"),
    Font(r"\scriptsize", 0.83, 0.76, "[-2pt]"),
)


def _wrapped(run: Run, size: Callable[[Piece], float], room: float, hang: float) -> Iterator[Piece]:
    """Each line ends at the weakest bond in its latter half."""
    start, lead = 0, 0.0
    ends = [0.0, *itertools.accumulate(map(size, run))]
    while start < len(run):
        stop = len(run)
        if lead + ends[stop] - ends[start] > room:
            breaks = [at for at in range(start + 1, len(run)) if run[at].bond < NEVER]
            fitting = [at for at in breaks if lead + ends[at] - ends[start] <= room]
            late = [at for at in fitting if ends[at] - ends[start] > room / 2]
            forced = [at for at in range(start + 1, len(run)) if lead + ends[at] - ends[start] <= room]
            stop = min(
                reversed(late or fitting or forced or [start + 1]),
                key=lambda at: run[at].bond if at < len(run) else 0,
            )
        yield joined(run[start:stop])
        start, lead = stop, hang


def _grid(
    table: Table, size: Callable[[Piece], float], cell: float, gap: float, room: float
) -> list[list[list[Piece]]]:
    """For each row, its lines of cells."""
    narrow = [[list(_wrapped(run, size, cell, 0)) for run in row[:-1]] for row in table.rows]
    for column in zip(*narrow, strict=True):
        room -= gap + max((size(line) for lines in column for line in lines), default=0)
    cells = [
        [*first, list(_wrapped(row[-1], size, room, 0))]
        for first, row in zip(narrow, table.rows, strict=True)
    ]
    return [list(map(list, itertools.zip_longest(*row, fillvalue=Piece("", "")))) for row in cells]


def in_text(blocks: Sequence[Block]) -> list[str]:
    def size(piece: Piece) -> float:
        return len(piece.text)

    lines = []
    for block in blocks:
        if isinstance(block, Table):
            grid = _grid(block, size, _CELL_COLUMNS, 2, _COLUMNS - 2)
            rows = [[cell.text.strip() for cell in line] for row in grid for line in row]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        else:
            wrapped = _wrapped(block.run, size, _COLUMNS - 2 * block.indent, 4)
            lines += [
                "  " * (block.indent + 2 * bool(at)) + each.text.strip() for at, each in enumerate(wrapped)
            ]
    return lines


def _in_latex(blocks: Sequence[Block], font: Font = FONTS[0]) -> list[tuple[str, float]]:
    """The rows of an alignment, each with its height."""

    def size(piece: Piece) -> float:
        return font.width * width(piece.latex)

    rows = []
    for block in blocks:
        if isinstance(block, Table):
            header, *body = _grid(block, size, _CELL_POINTS, _QUAD, _POINTS - 2 * _QUAD)
            for start in range(0, len(body), _TABLE_ROWS):
                chunk = (line for row in body[start : start + _TABLE_ROWS] for line in row)
                first, *others = (
                    " & ".join(_tidied(cell.latex) for cell in line) for line in (*header, *chunk)
                )
                array = f"{first} \\\\ \\hline\n" + " \\\\\n".join(others)
                markup = f"&\\quad \\begin{{array}}{{{'l' * len(header[0])}}}\n{array}\n\\end{{array}}"
                rows.append((markup, sum(map(height, (first, *others))) + 2))
        else:
            for at, each in enumerate(_wrapped(block.run, size, _POINTS - _QUAD * block.indent, 2 * _QUAD)):
                indent = r"\quad" * (block.indent + 2 * bool(at))
                style = r"\textstyle" * bool(re.search(r"\\(sum|min|max)_", each.latex))
                rows.append((f"&{indent}{style} {_tidied(each.latex)}", height(each.latex)))
    return [(markup, font.height * points) for markup, points in rows]


def _tidied(markup: str) -> str:
    """With neighbouring words in one \\text, and no space at the start."""
    markup = re.sub(r"(?:\\text\{[^{}]*\}){2,}", lambda run: run[0].replace(r"}\text{", ""), markup)
    markup = re.sub(r"^\\text\{ ", r"\\text{", markup).removeprefix(r"\text{}")
    return "{}" * markup.startswith((" ", "[")) + markup


def font_for(blocks: Sequence[Block]) -> Font | None:
    """The largest in which they fit a page."""
    return next(
        (font for font in FONTS if sum(height for _, height in _in_latex(blocks, font)) <= _PAGE), None
    )


def aligned(blocks: Sequence[Block], gap: str = "", font: Font = FONTS[0]) -> str:
    rows = f" \\\\{gap}\n".join(row for row, _ in _in_latex(blocks, font))
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


def over_pages(blocks: Sequence[Block]) -> str:
    """No page ends with a heading."""
    *rows, last = (row for row, _ in _in_latex(blocks))
    body = "".join(f"{row} \\\\{'*' * row.startswith(_HEADING)}\n" for row in rows)
    return f"{{\\allowdisplaybreaks\n\\begin{{align*}}\n{body}{last}\n\\end{{align*}}}}"
