"""The lines of a derivation, before they are fitted to a screen or a page."""

from __future__ import annotations

from typing import Any, NamedTuple

from qdsl.reports.derivation.formulas import Named
from qdsl.reports.derivation.indexing import Domain
from qdsl.reports.derivation.printing import Piece, over


class Line(NamedTuple):
    """``items`` are words, pieces and formulas. Any symbol that it does not define is defined after it."""

    items: list[Any]
    defines: tuple[Named, ...] = ()
    step: str = ""  # the pass whose result it is
    note: Any = ""  # what that pass did
    is_working: bool = False  # whether an abridged derivation can do without it


def for_each(domain: Domain) -> list[Any]:
    return [" for each ", over(domain.indices, domain.within)] if domain.indices else []


def bold(words: str) -> Piece:
    """For our own words. MathJax refuses macros, such as \\textbf or a control space, past 5 kB."""
    spaced = _in_words(words).replace(" ", r"\;")
    return Piece(words, rf"\mathbf{{{spaced}}}")


def named_pass(name: str, mark: str = ":") -> Piece:
    return Piece(name + mark, rf"\text{{{_in_words(name)}{mark}}}")


def _in_words(name: str) -> str:
    """A pass's name, as a paper would write it."""
    return name.replace("_", " ").capitalize().replace("legendre", "Legendre")
