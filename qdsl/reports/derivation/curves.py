"""What each kind of atom computes, as a formula in its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.ir import curves
from qdsl.ir.arrays import Array
from qdsl.ir.derived import Waiting
from qdsl.ir.discrete import Division, Lookup, Signum
from qdsl.ir.problem import Node as Atoms
from qdsl.reports.derivation.formulas import Axis, Call, Node, add, mul, square, summed
from qdsl.reports.derivation.indexing import Domain, Indexer
from qdsl.reports.derivation.printing import relation, separated, symbol

_SIDES = {(1, 0, 0): "<", (0, 1, 0): "==", (1, 1, 0): "<=", (0, 0, 1): ">", (1, 0, 1): "!=", (0, 1, 1): ">="}
_MAX_KINKS = 3  # more are a sum


def is_inline(atoms: Atoms) -> bool:
    """A square or a bracket goes through no pass."""
    return isinstance(atoms.curve, curves.Square) or is_bracket(atoms)


def kink(m: Node, v: Node, lo: Node, hi: Node, function: str = "max") -> Node:
    offset = add(m, mul(-1.0, v))
    return Call(function, (mul(lo, offset), mul(hi, offset)))


def definition(atoms: Atoms, args: Sequence[Node], indexer: Indexer, domain: Domain) -> Any:
    """``args`` are m, and then the base that an extremum adds."""
    curve, parameters, m = atoms.curve, atoms.uses.parameters, args[0]

    def known(values: Array) -> Node:
        return indexer.numbers(values, domain)

    def along(table: Array, letter: str) -> tuple[Domain, Node]:
        """With an index for the table's columns."""
        count, length = table.shape
        columns = {index: np.repeat(column, length) for index, column in domain.columns.items()}
        columns[indexer.index(Axis(length), avoid=columns)] = np.tile(np.arange(length), count)
        wider = Domain(table.size, columns)
        return wider, indexer.numbers(table.ravel(), wider, letter)

    if is_inline(atoms):
        return square(m) if isinstance(curve, curves.Square) else m
    if isinstance(curve, Waiting):
        return ["a function of ", m, " whose parameter is to be bound"]
    if isinstance(curve, curves.Polyline):
        height, breaks, slopes = curve.outline(parameters)
        bends = np.diff(slopes)
        if breaks.shape[1] == 1 and not np.ptp(np.sign(bends)):
            v, lo, hi = map(known, (breaks[:, 0], *slopes.T))
            return add(*args[1:], kink(m, v, lo, hi, "max" if bends[0, 0] >= 0 else "min"), known(height))
        line = add(mul(known(slopes[:, 0]), m), known(height - slopes[:, 0] * breaks[:, 0]))
        if breaks.shape[1] <= _MAX_KINKS:
            ramps = (
                mul(known(c), kink(m, known(v), 0.0, 1.0)) for c, v in zip(bends.T, breaks.T, strict=True)
            )
            return add(*args[1:], line, *ramps)
        (wider, c), (_, v) = along(bends, "c"), along(breaks, "v")
        return add(line, summed(wider.indices[-1:], mul(c, kink(m, v, 0.0, 1.0))))
    if isinstance(curve, Signum):
        return _by_sign(m, [known(each) for each in curve.levels(parameters).T])
    if isinstance(curve, Division):
        return [
            f"the {'remainder' if curve.remainder else 'quotient'} of ",
            m,
            " by ",
            known(parameters[:, 0]),
        ]
    if isinstance(curve, Lookup):
        if parameters.shape[1] == 1:
            return known(parameters[:, 0])
        wider, entry = along(parameters, "T")
        return [entry, " at ", symbol(wider.indices[-1]), relation("=="), m]
    breaks, coefs = curve.pieces(parameters)
    powers: tuple[Node, ...] = (1.0, m, square(m))
    pieces = [add(*map(mul, map(known, each[::-1]), powers[::-1])) for each in coefs.transpose(1, 2, 0)]
    cases = [
        [each, " if ", m, relation("<="), known(end)] for each, end in zip(pieces, breaks.T, strict=False)
    ]
    return separated([*cases, pieces[-1]], ", else ")


def _by_sign(m: Node, levels: list[Node]) -> list[Any]:
    if len(set(levels)) == 2 and all(isinstance(each, float) for each in levels):
        least, most = sorted({each for each in levels if isinstance(each, float)})
        sign = _SIDES[tuple(int(each == most) for each in levels)]  # type: ignore[index]
        return [most, " if ", m, relation(sign), 0.0, ", else ", least]
    below, at, above = levels
    return [below, " if ", m, relation("<"), 0.0, ", ", at, " if it is 0, else ", above]
