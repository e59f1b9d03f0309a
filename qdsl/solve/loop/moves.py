"""Moves from a point that keep its groups, permutations and bounds, alone and together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, offsets, ranges, run_starts
from qdsl.solve.loop.space import Centre, Space

_MAX_PAIRS = 600_000  # of changed cells, in the rearrangements on offer: pricing them costs this much
_MAX_SWAPS = 4_000
_MAX_LABELS = 16  # other values on offer for one variable


@dataclass(frozen=True, eq=False)
class Moves:
    """Move k adds row k of ``steps`` to the point. Moves that share a site are rivals."""

    space: Space
    steps: Sparse

    def __len__(self) -> int:
        return int(self.steps.shape[0])

    def take(self, index: Array) -> Moves:
        return Moves(self.space, self.steps[index])

    @cached_property
    def delta(self) -> Sparse:
        """The same in the variables' own units."""
        steps = self.steps
        data = steps.data * self.space.symbols.step[steps.indices]
        return sparse.csr_array((data, steps.indices, steps.indptr), shape=steps.shape, copy=True)

    @cached_property
    def sites(self) -> Sparse:
        return abs(self.steps) @ self.space.sites

    def without_rivals(self, order: Array) -> Array:
        """Those of ``order`` that no earlier one of them rules out."""
        indptr, indices = self.sites.indptr, self.sites.indices
        if len(indices) == len(self):
            return np.asarray(order[np.sort(np.unique(indices[order], return_index=True)[1])])
        taken: set[int] = set()
        kept = []
        for move in order.tolist():
            if taken.isdisjoint(sites := indices[indptr[move] : indptr[move + 1]].tolist()):
                taken.update(sites)
                kept.append(move)
        return np.array(kept, dtype=np.intp)

    def settled(self, bits: Array, rng: Generator) -> Array:
        """The samples, where a draw settles which of any rivals is made."""
        made = bits.astype(float)
        for sample in np.flatnonzero((self.sites.sign().T @ made.T > 1).any(axis=0)):
            kept = self.without_rivals(rng.permutation(np.flatnonzero(bits[sample])))
            made[sample] = 0.0
            made[sample, kept] = 1.0
        return made


def offer(space: Space, centre: Centre, reach: float, choices: int, rng: Generator) -> Moves:
    """A number gets about so many ``choices``, out to the share ``reach`` of its range."""
    point, bits = centre.point, space.bits
    parts = [(np.ones(len(bits), dtype=int), bits, 1 - 2 * point[bits])]
    if len(space.members):
        parts.append(_relabellings(space, point))
    if len(space.numbers):
        parts.append(_steps(space, centre, reach, choices, rng))
    if len(space.labels):
        parts += [_other_labels(space, point, rng), _trades(space, point, rng)]
    parts += [_rearrangements(cells, point, len(space.squares), rng) for cells in space.squares]
    lengths, ids, steps = map(np.concatenate, zip(*parts, strict=True))
    matrix = sparse.csr_array((steps, ids, offsets(lengths)), shape=(len(lengths), space.size))
    return Moves(space, matrix.sorted_indices())


def _relabellings(space: Space, point: Array) -> tuple[Array, Array, Array]:
    group, is_held = space.structure.group, point[space.members] == 1
    held, others = np.zeros(len(space.structure.permutation), dtype=np.intp), space.members[~is_held]
    held[group[space.members[is_held]]] = space.members[is_held]
    ids = np.column_stack([held[group[others]], others]).ravel()
    return np.full(len(others), 2), ids, np.tile([-1.0, 1.0], len(others))


def _other_labels(space: Space, point: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """No value of a label is nearer than another, so all are on offer, or a draw of them."""
    counts = space.symbols.steps[space.labels] + 1
    offered = np.minimum(counts - 1, _MAX_LABELS)
    ids, first = space.labels.repeat(offered), (rng.random(len(counts)) * (counts - offered)).astype(int)
    targets = (point[ids] + 1 + ranges(first, offered)) % counts.repeat(offered)
    return np.ones(len(ids), dtype=int), ids, targets - point[ids]


def _trades(space: Space, point: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """Two labels that must differ exchange their values."""
    (u, w), symbols = space.apart[:, rng.permutation(space.apart.shape[1])[:_MAX_SWAPS]], space.symbols
    gap = np.rint((symbols.lower[w] - symbols.lower[u]) / symbols.step[u]) + point[w] - point[u]
    ids, steps = np.column_stack([u, w]), np.column_stack([gap, -gap])
    fits = (gap != 0) & ((point[ids] + steps >= 0) & (point[ids] + steps <= symbols.steps[ids])).all(axis=1)
    return np.full(fits.sum(), 2), ids[fits].ravel(), steps[fits].ravel()


def _steps(
    space: Space, centre: Centre, reach: float, choices: int, rng: Generator
) -> tuple[Array, Array, Array]:
    ids, count = space.numbers, choices // 2
    here, last, refined = centre.point[ids, None], space.symbols.steps[ids, None], space.refined[ids, None]
    # Equal steps keep an equation, if they are exact in binary. Unequal ones find the way along a valley.
    jitter = rng.uniform(0.5, 1.5, (rng.choice([1, len(ids)]), 1))
    sizes = reach * last * ((np.arange(count) + jitter) / count) ** 1.5
    unit = np.where(refined, 2.0 ** np.floor(np.log2(reach * last / 32)), 1.0)
    sizes = unit * np.maximum(np.rint(sizes / unit), 1 + np.arange(count))
    targets = np.hstack([here + sizes, here - sizes, _tight(space, centre, rng)[:, None]])
    targets = np.sort(np.clip(targets, 0, last), axis=1)
    is_new = (np.diff(targets, axis=1, prepend=-1) != 0) & (targets != here)
    return np.ones(is_new.sum(), dtype=int), ids[np.nonzero(is_new)[0]], (targets - here)[is_new]


def _tight(space: Space, centre: Centre, rng: Generator) -> Array:
    """For each number, a value at which one of its rows is at its kink or limit. Near ones are likelier."""
    ids, rows = space.numbers, space.number_rows
    number, here = np.repeat(np.arange(len(ids)), np.diff(rows.indptr)), centre.point[ids]
    jump = (space.kinks.at - centre.rows)[rows.indices] / rows.data
    jump = np.where(space.refined[ids[number]], jump, np.rint(jump))
    order = np.lexsort((np.where(jump == 0, np.inf, np.abs(jump) * rng.lognormal(size=len(jump))), number))
    first = order[run_starts(number[order])]
    here[number[first]] += jump[first]
    return np.asarray(here)


def _rearrangements(cells: Array, point: Array, squares: int, rng: Generator) -> tuple[Array, Array, Array]:
    """Swaps, and stretches along either axis that are reversed or rotated."""
    side = len(cells)
    first, last = np.triu_indices(side, 1)
    chosen = rng.permutation(len(first))[: max(1, _MAX_SWAPS // squares)]
    ends = np.column_stack([first[chosen], last[chosen]])
    parts = [_moved(cells, point, np.full(len(ends), 2), ends.ravel(), ends[:, ::-1].ravel())]
    for square in (cells, cells.T):
        chosen = rng.permutation(np.flatnonzero(last - first > 1))
        lengths = (last - first + 1)[chosen]
        chosen = chosen[: np.searchsorted(np.cumsum(2 * lengths**2), _MAX_PAIRS / 2 / squares)]
        start, lengths = first[chosen], lengths[: len(chosen)]
        rows, length = ranges(start, lengths), lengths.repeat(lengths)
        place = rows - start.repeat(lengths)
        turn = rng.choice([0, 0, 0, 0, 0, 0, -1, 1, -2, 2], len(start)).repeat(lengths)
        source = np.where((turn == 0) & (length > 3), length - 1 - place, (place + turn) % length)
        parts.append(_moved(square, point, lengths, rows, rows - place + source))
    lengths, ids, steps = map(np.concatenate, zip(*parts, strict=True))
    return lengths, ids, steps


def _moved(
    cells: Array, point: Array, lengths: Array, rows: Array, sources: Array
) -> tuple[Array, Array, Array]:
    """Each of ``rows`` takes the column that its source has."""
    column, moving = point[cells].argmax(axis=1), rows != sources
    counts = np.bincount(np.repeat(np.arange(len(lengths)), lengths)[moving], minlength=len(lengths))
    rows, sources = rows[moving], sources[moving]
    ids = np.column_stack([cells[rows, column[rows]], cells[rows, column[sources]]]).ravel()
    return 2 * counts[counts > 0], ids, np.tile([-1.0, 1.0], len(rows))
