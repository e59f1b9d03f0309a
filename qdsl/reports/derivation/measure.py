"""How much room LaTeX will take, in points of 10 pt Computer Modern. The estimates err on the large side."""

from __future__ import annotations

import re
from functools import lru_cache

from qdsl.language import latex

_TOKEN = re.compile(r"\\text\{[^{}]*\}|\\[A-Za-z]+|\\.|\S")
_LETTERS = {
    **dict.fromkeys("ijl.,:;'![]", 2.9),
    **dict.fromkeys("ftrsI()- ", 3.8),
    **dict.fromkeys("acegovxyzk0123456789", 5.0),
    **dict.fromkeys("bdhnpqu", 5.6),
    **dict.fromkeys("mMW", 10.3),
}
_SIGNS = {
    **dict.fromkeys(("+", "-", r"\times"), 12.3),
    **dict.fromkeys(("=", "<", ">", r"\le", r"\ge", r"\ne", r"\in", r"\sim"), 13.4),
    **dict.fromkeys((r"\max", r"\min", r"\dots", r"\cdots"), 19.0),
    **dict.fromkeys((r"\,", r"\;", r"\prime"), 3.0),
    **dict.fromkeys(("(", ")", "[", "]", ","), 4.6),
    **dict.fromkeys((r"\mathbf", r"\bigl", r"\bigr", r"\tfrac", r"\textstyle", r"\scriptscriptstyle"), 0.7),
    **dict.fromkeys("0123456789", 5.0),
    **dict.fromkeys((r"\{", r"\}", "."), 5.0),
    r"\sum": 14.0,
}
_SCRIPT = 0.82


@lru_cache(maxsize=4096)
def width(markup: str) -> float:
    total, scales, scale = 0.0, [1.0], 1.0
    for token in _TOKEN.findall(latex.portable(markup)):
        if token in ("_", "^"):
            scale = _SCRIPT
        elif token == r"\scriptscriptstyle":
            scale = scales[-1] = 0.7
        elif token == "{":
            scales.append(scale)
        elif token == "}":
            scales.pop()
            scale = scales[-1]
        else:
            total += scale * _token_width(token)
            scale = scales[-1]
    return total


def _token_width(token: str) -> float:
    if token.startswith(r"\text{"):
        return sum(_LETTERS.get(each, 7.9) for each in token[6:-1])
    return _SIGNS.get(token, 10.9 if token in "MWm" else 6.2 if token.islower() and len(token) == 1 else 9.0)


def height(markup: str) -> float:
    """Of one row."""
    return 12.0 + 1.8 * ("^" in markup) + 2.0 * bool(re.search(r"_|\\tfrac|\\big", markup))


def shortened(label: str, room: float) -> str:
    """With its end cut off if it is wider than that."""
    kept = label[:80]
    while len(kept) > 1 and width(latex.as_text(kept)) > room:
        kept = kept[:-1]
    return label if kept == label else f"{kept}..."
