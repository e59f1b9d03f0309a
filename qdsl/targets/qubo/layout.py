"""The bits: their order, their labels, and the grid points that they encode."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array, offsets, row_lengths, subscript
from qdsl.ir.declaration import printable
from qdsl.ir.program import Program
from qdsl.ir.records import cached_property
from qdsl.ir.symbols import Code, Role
from qdsl.lowerings.bits import by_encoding
from qdsl.targets.qubo.binary_expansion import Expansion, expand_in_bits

_MAX_NAMED_FACTORS = 6


@dataclass(frozen=True, eq=False)
class Layout:
    """The user's variables come first, in the order of their names, and then the auxiliaries."""

    program: Program
    expansion: Expansion
    given_labels: list[Hashable] | None = None

    @staticmethod
    def of(program: Program) -> Layout:
        return Layout(program, expand_in_bits(program))

    @property
    def size(self) -> int:
        return int(self.expansion.matrix.shape[1])

    @property
    def unchained(self) -> Layout:
        """From before its bits were placed on a machine's graph."""
        return self

    def holding(self, bits: Array) -> Array:
        """The columns that stand for some bits of ``unchained``."""
        return bits

    @cached_property
    def widths(self) -> Array:
        return np.asarray(row_lengths(self.expansion.matrix) * self.program.symbols.is_number)

    @cached_property
    def first(self) -> Array:
        """Where each symbol's bits start."""
        return offsets(self.widths)

    @cached_property
    def numbers(self) -> Array:
        return self.program.symbols.is_number.nonzero()[0]

    @cached_property
    def variables(self) -> Array:
        symbols = self.program.symbols
        return np.flatnonzero(symbols.is_number & (symbols.role == Role.VARIABLE))

    @cached_property
    def owner(self) -> Array:
        """The symbol that each bit belongs to."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def encode(self, index: Array) -> Array:
        """Bits, a row per sample, from grid indices with a row per symbol."""
        bits = np.zeros((index.shape[1], self.size), dtype=np.int8)
        for encoding, group in by_encoding(self.program.symbols, self.numbers):
            ids = self.numbers[group]
            bits[:, self.first[ids, None] + np.arange(encoding.width)] = encoding.encode(index[ids].T)
        return bits

    def decode(self, bits: Array) -> tuple[Array, Array]:
        """The grid index of each variable, a column per sample, and whether its pattern is valid."""
        index = np.empty(
            (len(self.variables), len(bits)), dtype=np.int8 if self.widths.max() <= 1 else np.int64
        )
        valid, columns = np.ones(index.shape, dtype=bool), np.ascontiguousarray(bits.T)
        for encoding, group in by_encoding(self.program.symbols, self.variables):
            first = self.first[self.variables[group]]
            if encoding.width == 1:
                index[group] = columns[first]
                continue
            patterns = np.moveaxis(columns[first[:, None] + np.arange(encoding.width)], 1, -1)
            index[group] = np.clip(encoding.start + patterns @ encoding.weights, 0, encoding.steps)
            valid[group] = encoding.valid(patterns)
        return index, valid

    def factors(self, symbol: int) -> list[int]:
        """The symbols of which an auxiliary from degree reduction is the product."""
        return self._factors[symbol]

    @cached_property
    def _factors(self) -> dict[int, list[int]]:
        names, start = self.program.added.name, len(self.program.problem.symbols)
        found: dict[int, list[int]] = {}
        for rule in self.program.rules:
            if names[rule.ids[0] - start] in ("product", "all", "parity"):
                for row, ids in zip(rule.rows.row.tolist(), rule.rows.ids.T.tolist(), strict=True):
                    found.setdefault(int(rule.ids[row]), []).extend(filter(None, ids))
        return found

    def column(self, symbol: int) -> int:
        """The first bit of a number, or the bit that a view shows."""
        matrix = self.expansion.matrix
        return int(matrix.indices[matrix.indptr[symbol]])

    @cached_property
    def labels(self) -> list[Hashable]:
        if self.given_labels is not None:
            return self.given_labels
        program, symbols = self.program, self.program.symbols
        declared = program.problem.catalog.labels()
        plain = symbols.code[self.numbers] == Code.BIT
        if plain.all():
            whole = len(self.numbers) == len(declared) - 1
            return declared[1:] if whole else [declared[symbol] for symbol in self.numbers.tolist()]
        labels: list[Hashable] = []
        taken = set(declared)
        rows = zip(self.numbers.tolist(), self.widths[self.numbers].tolist(), plain.tolist(), strict=True)
        stems = iter(self._auxiliary_stems())
        for symbol, width, is_plain in rows:
            if is_plain:
                labels.append(declared[symbol])
                continue
            stem = str(printable(declared[symbol])) if symbol < len(declared) else next(stems)
            if symbol in self._factors:
                stem = self._product_stem(symbol, stem, labels)
            while not taken.isdisjoint(bits := [f"{stem}.bit{position}" for position in range(width)]):
                stem += "'"
            taken.update(bits)
            labels += bits
        return labels

    def _auxiliary_stems(self) -> list[str]:
        program, labels = self.program, self.program.labels
        start = len(program.problem.symbols)
        added = program.added.take(program.symbols.is_number[start:])
        rows = zip(
            labels.of_origin[added.origin].tolist(),
            labels.element(added.origin, added.element).tolist(),
            added.name.tolist(),
            strict=True,
        )
        return [
            name
            if labels.kinds[label] == "product"
            else f"{labels.names[label]}.{name}{subscript(element, labels.shapes[label])}"
            for label, element, name in rows
        ]

    def _product_stem(self, symbol: int, kind: str, labels: list[Hashable]) -> str:
        names = [str(printable(labels[column])) for column in sorted(map(self.column, self.factors(symbol)))]
        if len(names) > _MAX_NAMED_FACTORS:
            names = [*names[:2], f"...{len(names) - 3} more", names[-1]]
        return f"{'' if kind == 'product' else kind}({'*'.join(names)})"

    @cached_property
    def columns(self) -> dict[Hashable, int]:
        return {label: column for column, label in enumerate(self.labels)}
