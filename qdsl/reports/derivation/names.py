"""Giving each symbol a name of its own. The user's are taken first."""

from __future__ import annotations

import itertools
import string
from collections.abc import Hashable, Iterable

from qdsl.ir.declaration import Declaration, printable
from qdsl.language import latex
from qdsl.reports.derivation.formulas import Name
from qdsl.reports.derivation.measure import shortened
from qdsl.tables import clipped

_MAX_LENGTH = 32
_MAX_WIDTH = 150.0
_GREEK = dict(zip(("alpha", "beta", "gamma", "lambda", "mu", "nu", "rho", "sigma"), "αβγλμνρσ", strict=True))


class Names:
    def __init__(self, declarations: Iterable[Declaration]) -> None:
        self._users = {str(each.path[0]) for each in declarations}
        self._users |= {word for word, letter in _GREEK.items() if letter in self._users}
        self._taken: set[Hashable] = set()

    def of_user(self, declaration: Declaration) -> Name:
        """A name that could be misread as a number or a formula is put in angle brackets."""
        root, index = declaration.path
        label = visible(printable(root))
        text, base = clipped(label, _MAX_LENGTH), latex.as_text(shortened(label, _MAX_WIDTH))
        if not (isinstance(root, str) and root.isidentifier()):
            text, base = f"<{text}>", rf"\langle {base}\rangle"
        elif len(label) == 1 and label.isascii() and label.isalpha():
            base = label
        subscripts = "".join(f"[{each}]" for each in index)
        return self._claimed(Name(text + subscripts, base, ",".join(map(str, index))))

    def fresh(self, *words: str, start: int = 1) -> Name:
        """The first that is free, or else ``z1_2`` and so on. If the user has them all, it gets a prime."""
        free = [word for word in words if not {word, word.rstrip(string.digits)} & self._users]
        names = (_numbered(word, count) for count in itertools.count(start) for word in free or words[:1])
        unused = (each for each in (names if free else map(_primed, names)) if each.text not in self._users)
        return self._claimed(next(filter(self._is_free, unused)))

    def primed(self, name: Name) -> Name:
        return self._claimed(_primed(name))

    def _is_free(self, name: Name) -> bool:
        return name.text not in self._taken and name[1:] not in self._taken

    def _claimed(self, name: Name) -> Name:
        """Two long names may be cut down to the same."""
        numbered = (
            name._replace(text=f"{name.text}#{count}", sup=f"{name.sup}({count})")
            for count in itertools.count(2)
        )
        name = next(filter(self._is_free, itertools.chain([name], numbered)))
        self._taken |= {name.text, name[1:]}
        return name


def visible(label: object) -> str:
    """With escapes for the characters that do not print."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(label))


def _primed(name: Name) -> Name:
    return name._replace(text=f"{name.text}'", sup=rf"\prime {name.sup}".strip())


def _numbered(word: str, count: int) -> Name:
    stem = word.rstrip(string.digits)
    base = stem if len(stem) == 1 else f"\\{stem}" if stem in _GREEK else latex.as_text(stem)
    return Name(word + f"_{count}" * (count > 1), base, word[len(stem) :], f"({count})" * (count > 1))
