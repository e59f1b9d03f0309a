"""Samples as PyQUBO decodes them. The labelled parts are evaluated once, for all the samples together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.compat.pyqubo.errors import BadKey, Refused, WrongType
from qdsl.compat.pyqubo.notes import Part, gather, total
from qdsl.errors import QdslError, warn
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.language import graph
from qdsl.language.batches import evaluate
from qdsl.language.expression import Expr
from qdsl.results.samples import bits_of, is_spin, spread
from qdsl.targets.qubo.compiled import Compiled
from qdsl.typing import Vartype

if TYPE_CHECKING:
    from qdsl.compat.pyqubo.expression import Base


_Feed = Mapping[Any, Any]


def spin_named(vartype: Vartype) -> bool:
    try:
        return is_spin(vartype)
    except QdslError as error:
        raise WrongType(*error.args) from None


def fed_value(feed: _Feed, declaration: Declaration) -> Array:
    if declaration.name not in feed:
        raise QdslError(f"the value of {declaration.name} is not provided in feed_dict.")
    try:
        return spread(feed[declaration.name], declaration.shape, f"the value of {declaration.name!r}")
    except QdslError as error:
        raise WrongType(*error.args) from None


class Samples:
    def __init__(
        self, compiled: Compiled, parts: list[Part], feed: _Feed, keys: list[Any], rows: Array, spin: bool
    ) -> None:
        self.compiled, self.parts, self.feed, self.spin = compiled, parts, feed, spin
        layout = compiled.layout
        columns = list(map(layout.columns.get, keys))
        if None in columns:  # then it is by index
            for position, key in enumerate(keys):
                if isinstance(key, int | np.integer) and 0 <= key < layout.size:
                    columns[position] = int(key)
                elif columns[position] is None:
                    raise QdslError(f"the sample has {key!r}, which is not one of the model's variables")
        given = np.array(columns, dtype=np.intp)
        if rows.size and rows.dtype.kind not in "biuf":
            raise Refused(f"samples must be numbers, not {rows.dtype}")
        whole = np.full((len(rows), layout.size), -int(spin), dtype=np.result_type(rows, np.int8))
        whole[:, given] = rows
        self.bits = bits_of(whole, "SPIN" if spin else "BINARY", layout)
        self.labels, self.rows = [layout.labels[column] for column in given], rows.astype(np.int8)
        self._check_missing(np.setdiff1d(np.arange(layout.size), given))
        self.energies = compiled.energies(self.bits) if len(rows) else np.zeros(0)

    def _check_missing(self, missing: Array) -> None:
        """A bit with no terms is left out of ``to_qubo()``, so a sampler cannot be expected to set it."""
        if len(missing) and len(self.rows):
            linear, upper, _ = self.compiled.coefficients(spin=False)
            used = (linear != 0) | (np.diff(upper.indptr) > 0)
            used[upper.indices] = True
            if names := [self.compiled.layout.labels[column] for column in missing[used[missing]][:8]]:
                warn(f"the sample has no value for {names}; each counts as the bit 0")

    @cached_property
    def _symbols(self) -> Array:
        layout = self.compiled.layout
        return self.compiled.problem.values_at(layout.variables, layout.decode(self.bits)[0])

    def _declared(self, declaration: Declaration, rows: slice) -> Array:
        if declaration.kind == "Placeholder":
            return fed_value(self.feed, declaration)[None]
        ids = self.compiled.problem.catalog.locate(declaration)
        if (ids < 0).all():
            raise QdslError(f"{declaration.name!r} is not one of the model's variables")
        return self._symbols[ids, rows].T

    def values(self, exprs: Sequence[Expr], rows: slice) -> Array:
        """A row per sample and a column per expression."""
        declared = cache(lambda declaration: self._declared(declaration, rows))
        known = evaluate(graph.postorder(total(list(exprs))), declared, lambda const: 1.0)
        found = np.empty((len(self.rows[rows]), len(exprs)))
        for column, expr in enumerate(exprs):
            found[:, column] = known[expr]
        return found

    @cached_property
    def part_values(self) -> Array:
        return self.values([part.expr for part in self.parts], slice(None))


class DecodedSample:
    """One sample, with its energy and the values of the labelled parts of H.

    >>> from qdsl.compat.pyqubo import Array
    >>> x = Array.create("x", 2, "BINARY")
    >>> decoded = (x[0] + 2 * x[1]).compile().decode_sample([0, 1], "BINARY")
    >>> decoded.energy, decoded.array("x", 1), decoded.value(x[0] - x[1])
    (2.0, 1, -1.0)
    """

    def __init__(self, samples: Samples, row: int) -> None:
        self._samples, self._row = samples, row

    @property
    def energy(self) -> float:
        """The QUBO's energy of the sample."""
        return float(self._samples.energies[self._row])

    @cached_property
    def sample(self) -> dict[Hashable, int]:
        """By label, in the vartype that it came in."""
        return dict(zip(self._samples.labels, self._samples.rows[self._row].tolist(), strict=True))

    @cached_property
    def _parts(self) -> list[tuple[Part, float]]:
        return list(zip(self._samples.parts, self._samples.part_values[self._row].tolist(), strict=True))

    @cached_property
    def subh(self) -> dict[str, float]:
        """The value of each ``SubH``, ``Constraint`` and integer."""
        return {part.label: value for part, value in reversed(self._parts)}

    def constraints(self, only_broken: bool = False) -> dict[str, tuple[bool, float]]:
        """Label → (holds, value). Constraints that share a label hold only if all of them do."""
        found: dict[str, tuple[bool, float]] = {}
        for part, value in self._parts:
            if part.condition is not None:
                holds = bool(part.condition(value))
                if part.label not in found or (found[part.label][0] and not holds):
                    found[part.label] = holds, value
        return {label: verdict for label, verdict in found.items() if not (only_broken and verdict[0])}

    def array(self, name: str, index: int | tuple[int, ...]) -> int:
        """The value of one element of ``Array.create(name, …)``."""
        label = name + "".join(f"[{each}]" for each in (index if isinstance(index, tuple) else (index,)))
        if label in self.sample:
            return self.sample[label]
        if label not in self._samples.compiled.layout.columns:
            raise BadKey(f"{label!r} is not one of the model's variables")
        return -int(self._samples.spin)

    def value(self, expression: Base) -> float:
        """An expression's value, with its penalties. It raises if a constraint inside it is broken."""
        if not hasattr(expression, "_notes"):
            raise TypeError(f"value() takes one expression, not {expression!r:.80}")
        parts, penalties = gather(expression._notes)
        checked = [part for part in parts if part.condition is not None]
        exprs = [total([expression._expr, *penalties]), *(part.expr for part in checked)]
        value, *inside = map(float, self._samples.values(exprs, slice(self._row, self._row + 1))[0])
        for part, own in zip(checked, inside, strict=True):
            if part.condition is not None and not part.condition(own):
                raise Refused(f"constraint: {part.label} is broken.")
        return value

    def __repr__(self) -> str:
        bits = ", ".join(f"{label}:{value}" for label, value in self.sample.items())
        return f"DecodedSolution({{{bits}}}, energy={self.energy:f})"
