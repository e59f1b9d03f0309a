"""Plain-text tables that fit a screen."""

from __future__ import annotations

from collections.abc import Sequence

_MAX_CELL = 48


def clipped(text: object, width: int = _MAX_CELL) -> str:
    """On one line, with the middle cut out if it is long."""
    line = " ".join(str(text).splitlines())
    return line if len(line) <= width else f"{line[: width - 15]}...{line[-12:]}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> str:
    """Columns at the positions ``right`` are aligned as numbers. The last column is never cut."""
    cells = [[*map(clipped, row[:-1]), clipped(row[-1], 120)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if at in right else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)
