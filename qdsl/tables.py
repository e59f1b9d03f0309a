"""Tables that fit a screen, as plain text and as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

MAX_CELL = 48
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'  # or a notebook would typeset a label with dollars in it


def clipped(text: object, width: int = MAX_CELL) -> str:
    """On one line, with the middle cut out if it is long."""
    line = " ".join(str(text).splitlines())
    return line if len(line) <= width else f"{line[: width - 15]}...{line[-12:]}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> str:
    """Columns at the positions ``right`` are aligned as numbers. The last column is never cut."""
    cells = [[*map(clipped, row[:-1]), clipped(row[-1], 120)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{'>' if at in right else '<'}{width}" for at, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in cells)


def html_paragraph(text: object, width: int = 300) -> str:
    """An escaped paragraph."""
    return f"<p {_NO_MATHS}>{escape(clipped(text, width))}</p>"


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> str:
    """The same table for a notebook. Every cell is escaped."""

    def line(tag: str, cells: Sequence[object]) -> str:
        written = (
            f'<{tag} style="text-align:{"right" if at in right else "left"}">{cell}</{tag}>'
            for at, cell in enumerate(escape(clipped(cell, 300)) for cell in cells)
        )
        return f"<tr>{''.join(written)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table {_NO_MATHS}><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def html_lines(lines: Sequence[str]) -> str:
    """The first line as a paragraph, and the others as a list under it."""
    items = "".join(f"<li>{escape(clipped(line.strip(), 300))}</li>" for line in lines[1:])
    return html_paragraph(lines[0]) + f"<ul {_NO_MATHS}>{items}</ul>" * bool(items)
