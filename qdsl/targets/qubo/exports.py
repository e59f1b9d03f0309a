"""The coefficients as a dimod model, or as dictionaries."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import dimod
import numpy as np

from qdsl.ir.arrays import Array, row_of
from qdsl.ir.program import UNIT
from qdsl.targets.base import Target
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Coefficients
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.layout import Layout
from qdsl.typing import Ising

_TILE_BITS, _BAND = 8, 1 << 18
_MIN_MEAN_DEGREE = 256  # shorter neighbourhoods fit the processor's cache in any order
_MIN_REUSED, _MAX_CHANGING = 100_000, 0.05  # terms that stay, and the share that a new weight changes


@dataclass(frozen=True)
class Bqm(Target[dimod.BQM]):
    spin: bool = False
    index_label: bool = False

    def _write(self, compiled: Compiled) -> dimod.BQM:
        labels = None if self.index_label else compiled.layout.labels
        is_variant = compiled.overrides or compiled.centred is not compiled.program.problem
        is_sum = compiled.energy is compiled.parts
        if is_variant and is_sum and (bqm := _from_base(compiled, self.spin, labels)) is not None:
            return bqm
        return _build(compiled.coefficients(self.spin), self.spin, labels)


@dataclass(frozen=True)
class Dicts(Target[Ising]):
    """Linear terms, couplings and the offset."""

    spin: bool = False
    index_label: bool = False

    def _write(self, compiled: Compiled) -> Ising:
        linear, upper, offset = compiled.coefficients(self.spin)
        labels = list(range(len(linear))) if self.index_label else compiled.layout.labels
        rows, columns = (map(labels.__getitem__, axis.tolist()) for axis in (row_of(upper), upper.indices))
        couplings = dict(zip(zip(rows, columns, strict=True), upper.data.tolist(), strict=True))
        return dict(zip(labels, linear.tolist(), strict=True)), couplings, offset


def _build(coefficients: Coefficients, spin: bool, labels: Sequence[Hashable] | None) -> dimod.BQM:
    """It rearranges the arrays that it is given."""
    linear, upper, offset = coefficients
    couplings = rows, columns, _ = row_of(upper), upper.indices, upper.data
    if 2 * len(rows) > _MIN_MEAN_DEGREE * len(linear):
        # dimod searches both ends' neighbourhoods for each term. In tiles those stay in the cache, and
        # each still gets its neighbours in rising order, so that nothing is shifted.
        tile_type = np.min_scalar_type(len(linear) >> _TILE_BITS)
        for start in range(0, len(rows), _BAND):
            band = slice(start, start + _BAND)
            order = np.argsort((columns[band] >> _TILE_BITS).astype(tile_type), kind="stable")
            for array in couplings:
                array[band] = array[band][order]
    vartype = "SPIN" if spin else "BINARY"
    return dimod.BQM.from_numpy_vectors(linear, couplings, offset, vartype, variable_order=labels)


@dataclass(frozen=True)
class _Base:
    """The terms that no weight or placeholder changes, with room at the ``pairs`` that one does."""

    bqm: dimod.BQM
    pairs: Array
    shared: Array  # its couplings at those pairs


_bases: WeakKeyDictionary[Layout, dict[tuple[bool, bool], _Base]] = WeakKeyDictionary()


def _from_base(compiled: Compiled, spin: bool, labels: Sequence[Hashable] | None) -> dimod.BQM | None:
    """Copying a BQM is far quicker than building one, so the variants of a large model share their base."""
    steady, changing = _split_by_change(compiled)
    size = _size(steady)
    if size < _MIN_REUSED or _size(changing) > _MAX_CHANGING * size:
        return None
    expansion = compiled.expansion(spin)
    linear, upper, offset = changing.assemble(expansion)
    if upper.nnz > _MAX_CHANGING * size:
        return None
    pairs = np.stack([row_of(upper), upper.indices])
    ends = [[end if labels is None else labels[end] for end in side] for side in pairs.tolist()]
    bases, key = _bases.setdefault(compiled.layout, {}), (spin, labels is None)
    if key not in bases or not np.array_equal(bases[key].pairs, pairs):
        coefficients = steady.assemble(expansion)
        shared = coefficients.upper[pairs[0], pairs[1]] if upper.nnz else np.zeros(0)
        room = _build(coefficients, spin, labels)
        room.add_quadratic_from(zip(*ends, [0.0] * upper.nnz, strict=True))
        bases[key] = _Base(room, pairs, shared)
    bqm = bases[key].bqm.copy()
    bqm.add_quadratic_from(zip(*ends, upper.data.tolist(), strict=True))
    cancelled = np.flatnonzero(bases[key].shared + upper.data == 0)
    bqm.remove_interactions_from((ends[0][at], ends[1][at]) for at in cancelled)
    bqm.add_linear_from(zip(bqm.variables, linear.tolist(), strict=True))
    bqm.offset += offset
    return bqm


def _split_by_change(compiled: Compiled) -> tuple[Parts, Parts]:
    program, parts = compiled.program, compiled.parts
    is_open = program.symbols.is_open
    steady, changing = [], []
    for written, block in zip(program.blocks, parts.blocks, strict=True):
        changes = (written.slot != UNIT)[written.rows.row]
        if is_open.any() and written.squared:
            changes |= written.rows.touching(is_open)[written.rows.row]
        elif is_open.any():
            changes |= written.rows.holding(is_open) > 0
        steady.append(replace(block, rows=block.rows.only(~changes)))
        changing.append(replace(block, rows=block.rows.only(changes)))
    dense: tuple[list[Any], list[Any]] = ([], [])
    for written_pairs, pairs in zip(program.problem.pairwise, parts.pairwise, strict=True):
        dense[not written_pairs.factor.is_constant.all()].append(pairs)
    return Parts(steady, dense[0]), Parts(changing, dense[1])


def _size(parts: Parts) -> int:
    return sum(len(block.rows.coef) for block in parts.blocks) + sum(block.terms for block in parts.pairwise)
