"""The terms of H that bear one label, read from the blocks that the QUBO is assembled from."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Pairwise
from qdsl.ir.program import UNIT, Block, Purpose
from qdsl.ir.rows import Rows
from qdsl.reports.derivation.formulas import (
    Axis,
    Data,
    Index,
    Mul,
    Node,
    Ref,
    Subscript,
    Sum,
    add,
    mul,
    reindexed,
    split,
    square,
    summed,
)
from qdsl.reports.derivation.indexing import Domain, groups
from qdsl.reports.derivation.notation import Notation, Weighting

_FEW_PAIRS = 3


class Terms:
    def __init__(self, notation: Notation) -> None:
        self.notation, self.indexer, self.program = notation, notation.indexer, notation.program
        self._priced = self.program.priced_block

    @cached_property
    def _rows(self) -> dict[int, list[tuple[int, Array]]]:
        """For each label, its rows in each block."""
        found = defaultdict(list)
        for position, block in enumerate(self.program.blocks):
            live = np.flatnonzero((block.rows.lengths > 0) & (block.gain != 0))
            label = self.program.labels.of_origin[block.origin[live]]
            for group in groups(label):
                found[int(label[group[0]])].append((position, live[group]))
        return dict(found)

    @cached_property
    def labels(self) -> set[int]:
        of_origin = self.program.labels.of_origin
        return {*self._rows, *(int(of_origin[each.origin]) for each in self.program.problem.pairwise)}

    def blocks(self, label: int) -> list[Block]:
        return [self.program.blocks[position].take(rows) for position, rows in self._rows.get(label, ())]

    def of(self, label: int) -> Node:
        rest = self._added(self._rows.get(label, []))
        return add(
            *self._pairwise(label),
            self._symmetric(rest) if self.program.labels.kinds[label] == "distance" else rest,
        )

    def _symmetric(self, node: Node) -> Node:
        """A sum over pairs with a triangular table, as half of one with the distances in both orders."""
        coef, factors = split(node)
        match factors:
            case (Sum(indices, Mul(_, (Ref(Data() as table, (first, second)), left, right)), None),):
                i, j = first.base, second.base
            case _:
                return node
        if not (isinstance(i, Index) and isinstance(j, Index) and table.coords is not None):
            return node
        if (
            i.axis != j.axis
            or not np.array_equal(i.values, j.values)
            or reindexed(left, {i: second}) != right
        ):
            return node
        matrix = np.zeros((i.axis.length,) * 2)
        matrix[tuple(table.coords.T)] = coef * table.values
        distances = Data(partial(self.notation.names.fresh, "d"), table.axes, matrix + matrix.T)
        return _halved(
            distances, (i, j), summed(tuple(k for k in indices if k not in (i, j)), mul(left, right))
        )

    def of_slot(self, slot: int) -> Node:
        """A condition's terms include its multiplier's."""
        chosen = [(at, np.flatnonzero(each.slot == slot)) for at, each in enumerate(self.program.blocks)]
        if self._priced is not None:
            chosen[self._priced] = self._priced, np.flatnonzero(self._priced_conditions == slot - 1)
        return self._added(
            [(at, rows[self.program.blocks[at].rows.lengths[rows] > 0]) for at, rows in chosen]
        )

    def _added(self, chosen: list[tuple[int, Array]]) -> Node:
        plain, others, by_slots = [], [], defaultdict(list)
        for position, rows in chosen:
            block = self.program.blocks[position].take(rows)
            if position == self._priced and len(rows):
                others.append(self._multiplied(block, self._priced_conditions[rows]))
                continue
            unweighted = block.take(np.flatnonzero(block.slot == UNIT))
            if not block.squared:
                plain.append((unweighted.rows * unweighted.gain).into(0 * unweighted.slot, 1))
            elif len(unweighted.slot):
                others.append(self._weighted([unweighted]))
            weighted = np.flatnonzero(block.slot != UNIT)
            for sort in self.notation.sorts_of(block.slot[weighted]):
                by_slots[block.slot[weighted[sort]].tobytes()].append(block.take(weighted[sort]))
        return add(
            self.notation.formula(Rows.total(plain, 1)), *map(self._weighted, by_slots.values()), *others
        )

    def _weighted(self, blocks: list[Block]) -> Node:
        """Blocks with the same slots, under one weight."""
        notation, slots, rows = self.notation, self.program.slots.take(blocks[0].slot), blocks[0].rows
        if self.program.labels.shapes[self.program.labels.of_origin[slots.origin[0]]]:
            domain = self.indexer.domain(*notation.positioned(slots.origin, slots.element))
        else:
            domain = self.indexer.domain_of(notation.settled(rows))

        def total(index: Array, own: Domain) -> Node:
            inner = [self._row(each.take(index), own) for each in blocks]
            weight = (
                1.0 if slots.purpose[0] == Purpose.FACTOR else notation.weight(blocks[0].slot[index], own)
            )
            return own.total(
                mul(
                    notation.formula(slots.factor.take(index), own),
                    weight,
                    add(*inner) if inner[1:] else inner[0],
                )
            )

        return add(*(total(*run) for run in self.indexer.runs(notation.settled(rows), domain)))

    def _row(self, block: Block, domain: Domain) -> Node:
        base = self.notation.formula(block.rows, domain)
        return mul(self.indexer.numbers(block.gain, domain), square(base) if block.squared else base)

    @property
    def _priced_conditions(self) -> Array:
        rows = self.program.multipliers
        return np.asarray(rows.index[~rows.is_unwritten])

    def _multiplied(self, block: Block, index: Array) -> Node:
        notation, conditions = self.notation, self.program.problem.conditions
        axes, coords = notation.positioned(conditions.origin[index], conditions.element[index])
        multiplier = notation.constant(
            notation.naming("mu", notation.label_of(block.origin[0])),
            Weighting(index[:0], block.gain, axes, coords),
        )
        runs = self.indexer.runs(notation.settled(block.rows), self.indexer.domain(axes, coords))
        return add(
            *(
                own.total(
                    mul(notation.pick(multiplier, rows, own), notation.formula(block.rows.take(rows), own))
                )
                for rows, own in runs
            )
        )

    def _pairwise(self, label: int) -> Iterator[Node]:
        for block in self.program.problem.pairwise:
            if self.program.labels.of_origin[block.origin] == label:
                is_distance = self.program.origins[block.origin].kind == "distance"
                is_few = block.terms <= _FEW_PAIRS and not is_distance
                pairs = self.notation.formula(block.expanded()) if is_few else self._pairs(block, is_distance)
                yield mul(self.notation.formula(block.factor), pairs)

    def _pairs(self, block: Pairwise, is_distance: bool) -> Node:
        """Half the sum over both orders of each pair, since the matrix is symmetric with a zero diagonal."""
        indexer, length = self.indexer, block.ids.shape[1]
        inner, outer = self._axes_along(block.ids[0]), self._axes_along(block.ids[:, 0])
        lengths = [axis.length for axis in inner + outer]
        domain = indexer.domain(inner + outer, np.indices(lengths).reshape(len(lengths), -1).T)
        mine, batch, others = domain.indices[: len(inner)], domain.indices[len(inner) :], list[Index]()
        for axis in inner:
            others.append(indexer.index(axis, avoid=(*domain.indices, *others)))
        first = self.notation.formula(Rows.of(block.ids.T.ravel()), domain)
        second = reindexed(first, dict(zip(mine, map(Subscript, others), strict=True)))
        unit = float(np.abs(block.scale).max()) if is_distance else 1.0
        naming = partial(self.notation.names.fresh, "d" if is_distance else "Q")
        matrix = Data(naming, inner * 2, (block.matrix * unit).reshape(lengths[: len(inner)] * 2))
        scale = indexer.numbers(np.tile(block.scale / (unit or 1.0), length), domain)
        return _halved(matrix, (*mine, *others), summed(batch, mul(scale, first, second)))

    def _axes_along(self, ids: Array) -> tuple[Axis, ...]:
        """The variable's own, if these symbols run along them."""
        notation = self.notation
        if len(ids) > 1 and not np.ptp(notation.key[ids]):
            family = notation.family_of(ids[0])
            coords = family.coords[notation.member[ids]]
            varying = np.flatnonzero(np.ptp(coords, axis=0))
            lengths = [family.axes[each].length for each in varying]
            if np.array_equal(
                np.ravel_multi_index(coords[:, varying].T, lengths), np.arange(math.prod(lengths))
            ):
                return tuple(family.axes[each] for each in varying)
        return (Axis(len(ids)),)


def _halved(matrix: Data, indices: tuple[Index, ...], pair: Node) -> Node:
    return summed(indices, mul(0.5, Ref(matrix, tuple(map(Subscript, indices))), pair))
