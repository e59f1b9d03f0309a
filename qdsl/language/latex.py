"""LaTeX in which users' labels are only ever text."""

from __future__ import annotations

# KaTeX and MathJax disagree on escapes inside \text, so special characters are written outside it.
_SPECIAL = {
    "\\": r"\backslash ",
    "^": r"\hat{}",
    "~": r"\sim ",
    "<": "{<}",
    ">": "{>}",
    **{character: f"\\{character}" for character in "{}$&#%_"},
}


def as_text(label: object) -> str:
    written = "".join(
        f"}}{_SPECIAL[each]}\\text{{" if each in _SPECIAL else each
        for each in " ".join(str(label).splitlines())
    )
    return f"\\text{{{written}}}".replace("\\text{}", "")
