"""Where terms come from: the parts of H, under the user's names."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, subscript
from qdsl.ir.axes import as_reported, chained
from qdsl.ir.titles import Titles

LOGIC = "logic"  # the relation of a constraint whose rows are not what the user wrote


class Origin:
    """A constraint, an atom, or a part of the objective. Its label is worked out when first needed."""

    __slots__ = ("_label", "detail", "kind", "shape")

    def __init__(
        self,
        kind: str,
        label: str | Callable[[], str],
        shape: Shape = (),
        detail: dict[str, Any] | None = None,
    ) -> None:
        self.kind, self._label, self.detail = kind, label, detail
        self.shape = as_reported(shape) if shape else ()

    @property
    def label(self) -> str:
        return str(self._resolved)

    @property
    def caption(self) -> str | None:
        """The formula that reports show, where the label is abridged."""
        return getattr(self._resolved, "caption", None)

    @property
    def _resolved(self) -> str:
        if not isinstance(self._label, str):
            self._label = self._label()
        return self._label

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.kind, self._resolved, self.shape, self.detail)


def titles_of(origins: Sequence[Origin]) -> Titles:
    return Titles({origin.label: origin.caption for origin in origins})


class Labels:
    """Origins by label. Those that share one count as a single flat array, in the order written."""

    def __init__(self, origins: Sequence[Origin]) -> None:
        positions: dict[str, int] = {}
        self.shapes: list[Shape] = []
        self.kinds: list[str] = []
        of_origin, offsets = [], []
        shared: dict[int, list[Shape]] = {}
        for origin in origins:
            position = positions.setdefault(origin.label, len(positions))
            of_origin.append(position)
            if position == len(self.shapes):
                self.shapes.append(origin.shape)
                self.kinds.append(origin.kind)
                offsets.append(0)
            else:
                shared.setdefault(position, [self.shapes[position]]).append(origin.shape)
                offsets.append(math.prod(self.shapes[position]))
                self.shapes[position] = (offsets[-1] + math.prod(origin.shape),)
        for position, shapes in shared.items():
            self.shapes[position] = chained(shapes)
        self._positions, self._origins = positions, origins
        self.of_origin: Array = np.array(of_origin, dtype=np.int64)
        self._offsets = np.array(offsets, dtype=np.int64)

    @cached_property
    def names(self) -> list[str]:
        return list(self._positions)

    @cached_property
    def titles(self) -> Titles:
        return titles_of(self._origins)

    def __contains__(self, label: str) -> bool:
        return label in self._positions

    def position(self, label: str) -> int:
        """Of a label, or of its title."""
        if (
            label not in self._positions
            and (label := self.titles.labels.get(label, label)) not in self._positions
        ):
            near = difflib.get_close_matches(str(label), list(self.titles.labels), n=6, cutoff=0)
            raise QdslError(f"no part of the model is labelled {label!r}; the nearest labels are {near}")
        return self._positions[label]

    def element(self, origin: Array, element: Array) -> Array:
        """Flat positions under the label, from positions in an origin."""
        return np.asarray(self._offsets[origin] + element)

    def describe(self, origin: int, element: int) -> str:
        position = int(self.of_origin[origin])
        return self.names[position] + subscript(self._offsets[origin] + element, self.shapes[position])
