"""Samples as dimod, pandas, NumPy and gate machines give them, read into rows of bits."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, cast

import dimod
import numpy as np
from dimod.views.samples import SamplesArray

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.language.data import numbers_of
from qdsl.language.variables import Variables
from qdsl.results.samples import (
    bits_of,
    checked_mapping,
    full_assignment,
    grid_index,
    is_spin,
    variable_named,
    variables_of,
)
from qdsl.targets.labels import step_labels
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.layout import Layout
from qdsl.targets.qubo.products import is_product, with_true_products
from qdsl.typing import Assignment, Vartype


class Bits(NamedTuple):
    bits: Array  # a row per sample, in column order
    vectors: dict[str, Array]  # what else is known of each, as in a SampleSet


class Reader:
    """Labels name bits, or columns, or variables. Only the last has its auxiliary bits filled in.

    ``nearest`` says what becomes of values that ``tighten`` removed, as in ``Compiled.encode``.
    """

    def __init__(self, compiled: Compiled, vartype: Vartype | None = None, nearest: bool = False) -> None:
        self.compiled, self.layout, self.vartype = compiled, compiled.layout, vartype
        self.written, self.nearest = compiled.written, nearest

    def read(self, samples: Any) -> Bits:
        if isinstance(samples, dimod.SampleSet):
            vectors = {name: vector.copy() for name, vector in samples.data_vectors.items()}
            return Bits(self._sampleset(samples), vectors)
        if hasattr(samples, "columns"):
            return self._frame(samples)
        if self._is_row(samples):
            return self._row(samples)
        if isinstance(samples, SamplesArray) or self._is_pair(samples):
            try:
                values, labels = dimod.as_samples(samples)
            except (TypeError, ValueError) as error:
                raise QdslError(f"the samples and their labels do not fit: {error}") from None
            return Bits(self._table(values, labels), {})
        if isinstance(samples, Iterator):
            samples = list(samples)
        if isinstance(samples, list) and not samples and self.layout.size:
            samples = np.zeros((0, self.layout.size))
        if isinstance(samples, list | tuple) and any(map(self._is_row, samples)):
            bits, vectors_by_row = zip(*map(self.read, samples), strict=True)
            shared = [name for name in vectors_by_row[0] if all(name in each for each in vectors_by_row)]
            vectors = {name: np.concatenate([each[name] for each in vectors_by_row]) for name in shared}
            return Bits(np.concatenate(bits), vectors)
        return Bits(self._of_bits(samples), {})

    def _of_bits(self, samples: Any) -> Array:
        return bits_of(samples, self.vartype, self.layout)

    def _of_index(self, index: Array) -> Array:
        return self.compiled.encode(index, self.nearest)

    def _of_mapping(self, values: Assignment) -> Array:
        return self._of_index(full_assignment(self.written.problem, self.written.layout, values))

    def _is_row(self, sample: object) -> bool:
        """A dict, a Series, a row of a SampleSet, or a named tuple of bits."""
        fields = getattr(sample, "_fields", ())
        return hasattr(sample, "keys") or any(name == "sample" or name in self._known for name in fields)

    def _is_pair(self, samples: object) -> bool:
        """dimod's ``(array, labels)``, which two rows of numbers are not."""
        if not isinstance(samples, tuple) or len(samples) != 2 or any(map(self._is_row, samples)):
            return False
        array, labels = samples
        return np.ndim(array) == 2 or (np.iterable(labels) and any(isinstance(each, str) for each in labels))

    def _sampleset(self, samples: dimod.SampleSet) -> Array:
        values, labels = samples.record.sample, list(samples.variables)
        spin = samples.vartype is dimod.SPIN
        of_bits = spin or samples.vartype is dimod.BINARY
        if self.vartype is not None and (not of_bits or is_spin(self.vartype) != spin):
            raise QdslError(f"the SampleSet is {samples.vartype.name}, but vartype is {self.vartype!r}")
        if not len(values):
            return self._of_bits(np.zeros((0, self.layout.size)))
        if not of_bits:  # a CQM's
            return self._completed(values, _Columns(labels))
        return type(self)(self.compiled, samples.vartype, self.nearest)._table(values, labels)

    def _frame(self, frame: Any) -> Bits:
        labels = list(frame.columns)
        first = next(iter(self.layout.labels), None)
        if isinstance(first, str) and first not in labels and first in getattr(frame, "index", ()):
            raise QdslError(f"{first!r} labels a row of the table, and a row is a sample: transpose it")
        return Bits(self._table(frame.to_numpy(), labels), self._counts(frame, labels))

    def _row(self, row: Any) -> Bits:
        if isinstance(row, tuple):
            row = row._asdict()  # type: ignore[attr-defined]
            if isinstance(row.get("sample"), Mapping):
                bits = self._row(row.pop("sample")).bits
                return Bits(bits, {name: np.array([value]) for name, value in row.items()})
        labels = list(row.keys())
        if any(map(self._is_variable_key, labels)):
            return Bits(self._of_mapping(dict(row.items())), {})
        values = np.fromiter((value for _, value in row.items()), object, len(labels))[None]
        return Bits(self._table(values, labels), self._counts(row, labels))

    def _is_variable_key(self, key: object) -> bool:
        """Whether it is a variable itself, or the name of an array of them."""
        if not isinstance(key, str) or key in self.layout.columns or key in self._known:
            return isinstance(variables_of(key), Variables)
        named = variable_named(self.compiled.problem.catalog, key)
        return named is not None and bool(named.shape)

    def _counts(self, table: Any, labels: Sequence[Hashable]) -> dict[str, Array]:
        if (name := "num_occurrences") not in labels or name in self._known:
            return {}
        return {name: np.atleast_1d(numbers_of(table[name], name)).astype(np.int64)}

    def _table(self, values: Array, labels: Sequence[Hashable]) -> Array:
        layout = self.layout
        wanted: Sequence[Hashable] = layout.labels
        if labels != wanted:
            columns = _Columns(labels)
            if self.compiled.tightening and self._holds_removed(columns):
                return self._completed(values, columns)
            if missing := [label for label in wanted if label not in columns]:
                if {label for label in columns if not isinstance(label, str)} == set(range(layout.size)):
                    wanted = range(layout.size)  # exported with index_label=True, or never labelled
                elif (filled := self._of_polynomial(values, columns)) is not None:
                    return type(self)(self.compiled, "BINARY", self.nearest)._of_bits(filled)
                elif self.vartype is None and self._holds_values(columns):
                    return self._completed(values, columns)
                else:
                    more = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
                    raise QdslError(f"the sample lacks the bit {missing[0]!r}{more}")
            values = values[:, columns.of(wanted)]
        if values.dtype == object:
            values = numbers_of(values, "samples")
        # Only as values can spins at −1 stand beside binaries at 0.
        if self.vartype is None and (values == -1).any() and (values == 0).any() and self._names == wanted:
            return self._completed(values, _Columns(wanted))
        return self._of_bits(values)

    def _of_polynomial(self, values: Array, columns: _Columns) -> Array | None:
        """All the bits, if they give just those of ``to_polynomial``, which has no products."""
        labels, added = self.layout.labels, is_product(self.layout)
        if [label not in columns for label in labels] != added.tolist():
            return None
        bits = np.ones((len(values), len(labels)))
        bits[:, ~added] = numbers_of(values[:, columns.of(list(compress(labels, ~added)))], "samples")
        if self.vartype is None and (bits == -1).any() and (bits == 0).any():
            return None  # the values of spins and binaries
        return with_true_products(self.layout, bits_of(bits, self.vartype, self.layout))

    def _holds_removed(self, columns: _Columns) -> bool:
        """Whether they give every variable, with those that ``tighten`` took out."""
        removed = [
            label
            for label in self.written.layout.labels
            if label in columns and label not in self.layout.columns
        ]
        if removed and not columns.keys() >= set(self._names):
            raise QdslError(
                f"tighten took out the bit {removed[0]!r}: decode this sample with the model that it is of"
            )
        return bool(removed)

    def _holds_values(self, columns: _Columns) -> bool:
        """Whether they give a number that is no bit, or every variable and no auxiliary bit."""
        bits = self.layout.columns
        if any(label in self._known and label not in bits for label in columns):
            return True
        return columns.keys() & {*bits, *self._names} == set(self._names)

    def _completed(self, values: Array, columns: _Columns) -> Array:
        problem, ids = self.written.problem, self.written.layout.variables
        labels = [
            name if name in columns else self._steps.get(symbol, name)
            for symbol, name in zip(ids.tolist(), self._names, strict=True)
        ]
        for name, label in zip(self._names, labels, strict=True):
            if label not in columns:
                raise QdslError(f"{name!r} is given no value")
        values = values[:, columns.of(labels)]
        for at in np.searchsorted(ids, problem.catalog.chosen(ids)).tolist():
            if labels[at] == self._names[at]:  # by value, where a CQM gives the position
                values = values if values.dtype == object else values.astype(object)
                values[:, at] = problem.catalog.choices(ids[at]).positions(values[:, at], repr(labels[at]))
        given = numbers_of(values, "samples").T
        stepped = np.array([name not in columns for name in self._names], dtype=bool)
        given[stepped] = problem.symbols.value_at(ids[stepped], given[stepped])
        return self._of_index(grid_index(problem.catalog, ids, given))

    @cached_property
    def _names(self) -> list[Hashable]:
        declared = self.compiled.problem.catalog.labels()
        return [declared[symbol] for symbol in self.written.layout.variables.tolist()]

    @cached_property
    def _steps(self) -> dict[int, str]:
        return step_labels(self.written.problem)

    @cached_property
    def _known(self) -> set[Hashable]:
        return {*self.layout.labels, *self._names, *self._steps.values()}


class IndexReader(Reader):
    """In place of bits it gives the written variables' grid indices, even where ``tighten`` removed them."""

    def _of_bits(self, samples: Any) -> Array:
        return self.compiled.decode(super()._of_bits(samples))[0].T

    def _of_index(self, index: Array) -> Array:
        return index.T

    def _of_mapping(self, values: Assignment) -> Array:
        return full_assignment(self.written.problem, self.written.layout, values, self.written.held).T


class _Columns(dict[Hashable, int]):
    """Where each label stands."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        super().__init__(zip(labels, range(len(labels)), strict=True))
        self.repeated = [label for column, label in enumerate(labels) if self[label] != column]

    def of(self, labels: Sequence[Hashable]) -> list[int]:
        if twice := set(self.repeated).intersection(labels):
            raise QdslError(f"the sample has {next(iter(twice))!r} twice")
        return list(map(self.__getitem__, labels))


def counted_bits(counts: object, first_bit: object, layout: Layout) -> tuple[Array, Array]:
    """A row for each bit string that was seen, and how often. Spaces, as between registers, are skipped."""
    if not isinstance(first_bit, str) or first_bit not in ("left", "right"):
        raise QdslError(f'first_bit is "right", as in Qiskit, or "left", not {first_bit!r:.80}')
    seen, occurrences = [], []
    for key, count in checked_mapping(counts, "bit strings").items():
        if not isinstance(key, str) or key.strip("01 "):
            raise QdslError(f"{key!r:.80} is not a string of 0s and 1s")
        if len(bits := key.replace(" ", "")) != layout.size:
            raise QdslError(f"{key!r:.80} has {len(bits):,} bits, and the model has {layout.size:,}")
        if not isinstance(count, numbers.Real) or not 0 <= cast(float, count) < 2**63 or count % 1:
            raise QdslError(f"the count of {key!r:.80} must be a whole number of shots, not {count!r:.80}")
        if count:
            seen.append(bits if first_bit == "left" else bits[::-1])
            occurrences.append(int(cast(float, count)))
    if sum(occurrences) >= 2**63:
        raise QdslError("the counts add up to more than 64 bits can hold")
    ones = np.frombuffer("".join(seen).encode(), np.uint8).reshape(len(seen), layout.size) == ord("1")
    return ones.astype(np.int8), np.array(occurrences, dtype=np.int64)
