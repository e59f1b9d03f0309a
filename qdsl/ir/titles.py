"""What reports call a part of H whose default label is a cut-off formula and a hash."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Self

_HASH = re.compile(r"#[0-9a-f]{10}")


class Abridged(str):
    """A default label that ends in a hash, with the ``caption`` that its title is made from."""

    caption: str

    def __new__(cls, label: str, caption: str) -> Self:
        abridged = super().__new__(cls, label)
        abridged.caption = caption
        return abridged

    def __reduce__(self) -> tuple[Any, ...]:
        return Abridged, (str(self), self.caption)


class Titles:
    """One for each label, and all different. A label with no hash is its own title."""

    def __init__(self, captions: Mapping[str, str | None]) -> None:
        self._titles: dict[str, str] = {}
        self._by_hash: dict[str, list[str]] = defaultdict(list)
        # A file from an earlier release has no captions.
        hashed = {
            label: caption or label[:-11]
            for label, caption in captions.items()
            if _HASH.fullmatch(label[-11:])
        }
        counts, numbers, taken = Counter(hashed.values()), Counter[str](), set(captions)
        for label, caption in hashed.items():
            title = caption
            while title in taken or (title is caption and counts[caption] > 1):
                numbers[caption] += 1
                title = f"{caption} ({numbers[caption]})"
            taken.add(title)
            self._titles[label] = title
            self._by_hash[label[-11:]].append(label)
        self.labels = {self.shown(label): label for label in captions}

    def shown(self, text: object) -> str:
        """With titles in place of the labels in it, such as those of auxiliary bits."""
        written = str(text)
        for found in set(_HASH.findall(written)):
            for label in self._by_hash.get(found, ()):
                written = written.replace(label, self._titles[label])
                written = written.replace(repr(label)[1:-1], repr(self._titles[label])[1:-1])
        return written
