"""The table of everything a polynomial can mention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qdsl.ir.arrays import Array, any_by, are_whole, is_whole, spread
from qdsl.ir.intervals import Interval
from qdsl.ir.records import cached_property
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.ir.tags import Tag


class Role(Tag):
    ONE = 0
    VARIABLE = 1
    PLACEHOLDER = 2
    ATOM = 3  # the value of a function, until a pass replaces it
    AUXILIARY = 4  # a number that a pass added
    VIEW = 5  # one of another symbol's bits


class Code(Tag):
    """How a number is written in bits."""

    BINARY = 0
    UNARY = 1
    ONE_HOT = 2
    DOMAIN_WALL = 3
    BOUNDED = 4  # `parameter` is the largest coefficient
    SPLIT = 5  # z2 − z1 around the grid point `parameter`
    BIT = 6  # a Binary or a Spin, which is its own bit
    AUTO = 7  # for slacks: the user named none


def is_far(lower: Any, upper: Any) -> Any:
    """Whether a range lies so far from 0, for its width, that its powers would cancel."""
    return (lower > 4 * (upper - lower)) | (-upper > 4 * (upper - lower))


@dataclass(frozen=True, eq=False)
class Table:
    """Parallel arrays, one entry per record. A field that is no column is shared by all of them."""

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))  # type: ignore[misc]

    @classmethod
    def filled(cls, count: int, **columns: Any) -> Self:
        """``count`` records; a scalar stands for a whole column."""
        return cls(**{k: v if isinstance(v, Rows) else spread(v, count) for k, v in columns.items()})

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        columns: dict[str, Any] = {}
        for name in cls.__dataclass_fields__:
            parts = [getattr(table, name) for table in tables]
            columns[name] = Rows.stack(parts) if isinstance(parts[0], Rows) else np.concatenate(parts)
        return cls(**columns)

    @property
    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def take(self, index: Array) -> Self:
        if index.dtype == bool and len(index := index.nonzero()[0]) == len(self):
            return self
        return type(self)(**_taken(self.columns, index))


def _taken(column: Any, index: Array) -> Any:
    if isinstance(column, np.ndarray | Interval):
        return column[index]
    if isinstance(column, dict):
        return {name: _taken(each, index) for name, each in column.items()}
    return column.take(index) if isinstance(column, Rows) else column


@dataclass(frozen=True, eq=False)
class Symbols(Table):
    """A number takes ``steps`` equal steps from ``lower`` to ``upper``; only numbers own bits."""

    role: Array
    lower: Array
    upper: Array
    steps: Array
    code: Array
    parameter: Array

    @staticmethod
    def new(
        count: int, role: Role, lower: Array | float, upper: Array | float, steps: Array | int = 0
    ) -> Symbols:
        grid = spread(lower, count, float), spread(upper, count, float), spread(steps, count, np.int64)
        return Symbols(
            spread(role, count, np.int8), *grid, np.zeros(count, np.int8), np.zeros(count, np.int64)
        )

    @property
    def box(self) -> Interval:
        return Interval(self.lower, self.upper)

    @cached_property
    def is_number(self) -> Array:
        return np.asarray(self.steps > 0)

    @cached_property
    def is_fixed(self) -> Array:
        return np.asarray((self.lower == self.upper) & (self.role != Role.ATOM))

    @cached_property
    def is_binary(self) -> Array:
        two_valued = (self.steps == 1) | (self.role == Role.VIEW)
        return np.asarray(two_valued & (self.lower == 0) & (self.upper == 1))

    @cached_property
    def is_spin(self) -> Array:
        return np.asarray((self.steps == 1) & (self.lower == -1) & (self.upper == 1))

    @cached_property
    def step(self) -> Array:
        return np.asarray(np.where(self.is_number, self.upper - self.lower, 0.0) / np.maximum(self.steps, 1))

    @cached_property
    def stride(self) -> Array:
        """The step of a number, and 1 for any other symbol."""
        return np.where(self.is_number, self.step, 1.0)

    def are_linear(self, rows: Rows) -> Array:
        """Which rows are linear in numbers and their bits."""
        linear = ~any_by(rows.row[self._is_opaque[rows.ids[0]]], rows.count)
        for ids in rows.ids[1:]:
            linear[rows.row[ids != ONE]] = False
        return linear

    @cached_property
    def _is_opaque(self) -> Array:
        return np.asarray(~self.is_number & (self.role != Role.VIEW) & (self.role != Role.ONE))

    @cached_property
    def has_unit_steps(self) -> bool:
        return not np.count_nonzero(self.is_number & (self.step != 1))

    @cached_property
    def has_far(self) -> bool:
        """Whether any number lies far from 0."""
        if not np.count_nonzero(self.lower[ONE + 1 :]):
            return False
        return bool(np.count_nonzero(is_far(self.lower, self.upper) & self.is_number))

    @cached_property
    def codes(self) -> frozenset[int]:
        """The encodings that occur."""
        return frozenset(np.bincount(self.code).nonzero()[0].tolist())

    def value_at(self, ids: Array, index: Array) -> Array:
        """The values of grid points, a row per symbol. Ends, whole numbers and zero come out exact."""
        lower, upper, steps = self.lower[ids, None], self.upper[ids, None], self.steps[ids, None]
        step = self.step[ids, None]
        if are_whole(step):
            return np.asarray(lower + step * index)
        values = (lower * (steps - index) + upper * index) / np.maximum(steps, 1)
        values = np.where(is_whole(step), lower + step * index, values)
        values[np.abs(values) < ROUNDING * (upper - lower)] = 0.0
        return np.where(index == 0, lower, np.where(index == steps, upper, values))

    def fixed(self, ids: Array, values: Array) -> Symbols:
        lower, upper, steps = self.lower.copy(), self.upper.copy(), self.steps.copy()
        lower[ids] = upper[ids] = values
        steps[ids] = 0
        return replace(self, lower=lower, upper=upper, steps=steps)

    def simplify(self, rows: Rows) -> Rows:
        """The canonical form of polynomials over these symbols."""
        rows = rows.folded(self.is_fixed, self.lower)
        return (rows if rows.degree == 1 else rows.without_powers(self.is_binary, self.is_spin)).merged()

    def to_index(self, rows: Rows) -> Rows:
        """The same polynomials over grid indices: each number x becomes lower + step·k."""
        if not len(ids := self._rescaled(rows)):
            return rows
        values = Rows.of(ids, self.step[ids]) + self.lower[ids]
        changed = rows.substitute(ids, values.merged(), Rows.merged)
        return changed.without_powers(self.steps == 1, np.zeros(len(self), dtype=bool)).merged()

    def from_index(self, rows: Rows) -> Rows:
        if len(ids := self._rescaled(rows)):
            rows = rows.substitute(ids, (Rows.of(ids) - self.lower[ids]) * (1 / self.step[ids]), Rows.merged)
        return self.simplify(rows)

    @cached_property
    def index_box(self) -> Interval:
        number = self.is_number
        return Interval(np.where(number, 0.0, self.lower), np.where(number, self.steps, self.upper))

    @cached_property
    def overshoot(self) -> Array:
        """How many steps past ``upper`` an invalid one-hot pattern can reach."""
        return np.where(self.code == Code.ONE_HOT, self.steps * (self.steps - 1.0) / 2, 0.0)

    @property
    def relaxed_box(self) -> Interval:
        if Code.ONE_HOT not in self.codes:
            return Interval(self.lower, self.upper.copy())
        return Interval(self.lower, self.upper + self.overshoot * self.step)

    @cached_property
    def relaxed_index_box(self) -> Interval:
        return Interval(self.index_box.lower, self.index_box.upper + self.overshoot)

    @cached_property
    def is_open(self) -> Array:
        """The placeholders that have no value yet."""
        return np.asarray((self.role == Role.PLACEHOLDER) & ~self.is_fixed)

    def _rescaled(self, rows: Rows) -> Array:
        if not len(self._not_indices):
            return self._not_indices
        return np.asarray(self._not_indices[any_by(rows.ids, len(self))[self._not_indices]])

    @cached_property
    def _not_indices(self) -> Array:
        return np.flatnonzero(self.is_number & ((self.lower != 0) | (self.step != 1)))
