"""Binary expansion and spin substitution, done on formulas."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from qdsl.ir.arrays import Array, row_of
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code
from qdsl.reports.derivation.formulas import Data, Family, Index, Node, Ref, add, mul, reindexed, rewritten
from qdsl.reports.derivation.indexing import SCALAR, Domain
from qdsl.reports.derivation.lines import Line
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.printing import EQUALS
from qdsl.targets.qubo.coefficients import listed
from qdsl.targets.qubo.spin_substitution import as_spin

_ENCODINGS = {Code.SPLIT: "split at its kink", Code.BINARY: "", Code.BIT: ""}
_LISTED = 3  # bits of one number


def _looked_up(ref: Ref) -> Node:
    return ref.array.at(ref.place) if isinstance(ref.array, Data) and ref.place is not None else ref


class Bits:
    def __init__(self, notation: Notation) -> None:
        self.notation, self._symbols = notation, notation.program.symbols
        self._expansion = cache(notation.compiled.expansion)
        self._definition = cache(self._defined)

    def substituted(self, node: Node, spin: bool) -> Node:
        """In bits or spins alone, and with each single weight as its number."""
        return rewritten(node, partial(self._substitute, spin))

    def _substitute(self, spin: bool, ref: Ref) -> Node:
        array, notation = ref.array, self.notation
        if isinstance(array, Data):
            return _looked_up(ref)
        if not len(numbers := self._numbers(array.bits_of or array)):
            return ref
        spins = notation.family_of(notation.spin_ids[notation.layout.first[numbers[0]]])
        if array.bits_of or self._bits_of(array) is array:
            slope = as_spin(1) - as_spin(0)
            return mul(slope, add(Ref(spins, ref.subscripts), as_spin(0) / slope)) if spin else ref
        if spin and spins is array:
            return ref
        left, right = self._definition(array, spin)
        pairs = zip(left.subscripts, ref.subscripts, strict=True)
        return rewritten(
            reindexed(right, {own.base: new for own, new in pairs if isinstance(own.base, Index)}), _looked_up
        )

    def _numbers(self, family: Family) -> Array:
        """The elements that have bits."""
        ids = family.ids[family.ids < len(self._symbols)]
        return np.asarray(ids[self._symbols.is_number[ids]])

    def _bits_of(self, family: Family) -> Family:
        notation = self.notation
        return notation.family_of(notation.bit_ids[notation.layout.first[self._numbers(family)[0]]])

    def _defined(self, family: Family, spin: bool) -> tuple[Ref, Node]:
        indexer, ids = self.notation.indexer, self._numbers(family)
        coords = family.coords[self.notation.member[ids]]
        domain = indexer.domain(family.axes, coords)
        return indexer.each(family, coords, domain), self._expanded(ids, domain, spin)

    def _expanded(self, ids: Array, domain: Domain, spin: bool) -> Node:
        """The step stands apart, so that the bits keep their whole coefficients."""
        notation, expansion, step = self.notation, self._expansion(spin), self._symbols.step[ids]
        matrix, unit = expansion.matrix[ids], step * (as_spin(1) - as_spin(0) if spin else 1.0)
        bits, row = (notation.spin_ids if spin else notation.bit_ids)[matrix.indices], row_of(matrix)
        rows = Rows(len(ids), row, bits[None], np.rint(matrix.data / unit[row]))
        total = mul(
            notation.indexer.numbers(unit, domain), notation.indexer.polynomial(rows, domain, _LISTED)
        )
        return add(total, notation.indexer.numbers(expansion.constant[ids], domain))

    def encoding(self, family: Family) -> Iterator[Line]:
        """Nothing for a family that is its own bits, or has none."""
        if len(ids := self._numbers(family)) and (bits := self._bits_of(family)) is not family:
            left, right = self._definition(family, False)
            codes = map(Code, np.unique(self._symbols.code[ids]))
            words = [
                _ENCODINGS.get(each, f"in the {each.name.lower().replace('_', '-')} encoding")
                for each in codes
            ]
            yield Line([left, EQUALS, right, *(f", {each}" for each in words if each)], (bits,))

    def multiplied_out(self, spin: bool) -> Node:
        """From the coefficients that the model gives."""
        notation, (linear, upper, offset) = self.notation, self.notation.compiled.coefficients(spin)
        (u, v, values), ids = listed(linear, upper), notation.spin_ids if spin else notation.bit_ids
        rows = Rows(1, np.zeros(len(u), dtype=np.int64), np.stack([ids[u], ids[v] * (u != v)]), values)
        return add(notation.indexer.polynomial(rows, SCALAR, len(u)), float(offset))
