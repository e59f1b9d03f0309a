"""What it costs to set one member of an empty one-hot group, while no other group has more than one set.

Every repair of a group or a permutation rests on this bound, under the true objective or a rounded one.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from qdsl.analysis.slopes import Gradient, expanded, is_settled
from qdsl.ir.arrays import Array, Sparse, max_by, run_starts, sum_by, times
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise

_BAND = 1 << 16  # entries whose working arrays stay in the processor's cache


class Insertion:
    """The variables ``ids`` each have a ``group`` and a ``family``. Any other may be anywhere in ``box``.

    While a variable is raised from 0 to 1, each group of its own family has at most one member at 1.
    The methods take ``members``, each row of which marks some variables of one group, and bound the mean
    cost of raising one of them.
    """

    def __init__(self, ids: Array, group: Array, family: Array | int, box: Interval) -> None:
        self.box, (self.group, self.family) = box, np.full((2, len(box.lower)), -1)
        self.group[ids], self.family[ids] = group, family

    def of_quadratic(self, members: Sparse, total: Array, *couplings: Sparse) -> Array:
        """``total`` bounds each row's sum of costs apart from ``couplings``, which add up to be symmetric."""
        sizes, first = np.diff(members.indptr), members.indices[members.indptr[:-1]]
        for matrix in (each for each in couplings if each.nnz):
            if (sizes > 1).any():
                total = total + self._most(members @ matrix, self.family[first])
            elif 2 * len(sizes) > len(self.group):  # picking out the rows would cost more than it saves
                total = total + self._most(matrix, self.family)[first]
            else:
                total = total + self._most(matrix[first], self.family[first])
        return np.asarray(total / sizes)

    def of_triangle(self, members: Sparse, total: Array, upper: Sparse) -> Array:
        """The same for one family, whose groups are the rows, and a triangle of couplings none below 0."""
        (count, size), labels = members.shape, int(members.indptr[1])
        if count * size > 4 * upper.nnz or (self.group != np.arange(size) // labels).any() or size % labels:
            return self.of_quadratic(members, total, upper, upper.T)
        # Dense clustering, where slices are far quicker than lists.
        sums = (members @ upper).toarray().T + (upper @ members.T).toarray()
        return np.asarray((total + sums.reshape(count, labels, count).max(axis=1).sum(axis=0)) / labels)

    def of_objective(self, members: Sparse, gradient: Gradient) -> Array:
        total, couplings = np.zeros(members.shape[0]), gradient.couplings
        aligned: list[Pairwise] = []
        listed: list[Pairwise] = []
        loose: list[Pairwise] = []
        for block in gradient.blocks:
            group, family = self.group[block.ids], self.family[block.ids]
            within = family.min() == family.max() >= 0
            crowds = is_settled(block) and len(np.unique(group[0])) < len(group[0])
            if within and (group == group[0]).all() and not crowds:
                aligned.append(block)
            elif within and is_settled(block) and len(group) == 1:
                total += self._dense(block, members)
            elif family.max() >= 0:
                (listed if is_settled(block) else loose).append(block)
        total += members @ (gradient.rest + gradient.of_blocks(loose)).upper
        if aligned:
            total += self._aligned(aligned, members)
        if listed:
            upper = expanded(listed, len(self.group))
            couplings = couplings + upper + upper.T
        return self.of_quadratic(members, total, couplings)

    def _dense(self, block: Pairwise, members: Sparse) -> Array:
        """The total cost over each row's members, where a block of one batch lies in one family."""
        ids, scale = block.ids[0], block.scale[0] * block.factor.constants()[0]
        order = np.argsort(self.group[ids], kind="stable")
        starts, rows = run_starts(self.group[ids[order]]), members[:, ids] * scale
        total, band = np.zeros(members.shape[0]), max(1, 4 * _BAND // len(ids))
        meeting = np.flatnonzero(np.diff(rows.indptr))
        for part in np.split(meeting, range(band, len(meeting), band)):
            most = np.maximum.reduceat((rows[part] @ block.matrix).take(order, axis=1), starts, axis=1)
            total[part] = np.maximum(most, 0.0).sum(axis=1)
        return total

    def _aligned(self, blocks: Sequence[Pairwise], members: Sparse) -> Array:
        """The total cost over each row's members, where each position of a block lies in one group."""
        costs, positions, count = [], [], 0
        for block in blocks:
            # A partner has one label at most, so it meets just one of a row's insertions.
            scales = block.factor.bounds(self.box) * np.array([block.scale.min(), block.scale.max()])
            least, most = min(scales.lower.min(), 0.0), max(scales.upper.max(), 0.0)
            sums = block.matrix.sum(axis=1)
            negative = np.minimum(block.matrix, 0).sum(axis=1) if block.matrix.min() < 0 else 0 * sums
            costs.append(times(sums - negative, most) + times(negative, least))
            positions.append(count + np.arange(block.ids.size) % len(sums))
            count += len(sums)
        cells = np.concatenate([block.ids.ravel() for block in blocks]), np.concatenate(positions)
        meets = members @ sparse.csr_array((np.ones(len(cells[0])), cells), shape=(len(self.group), count))
        meets.data[:] = 1.0
        return np.asarray(meets @ np.concatenate(costs))

    def _most(self, matrix: Sparse, family: Array) -> Array:
        """The largest value of each row's product with the variables. Each row has a ``family``."""
        group, several = self.group, self.family.max() > 0
        groups, most = int(group.max(initial=0)) + 1, np.zeros(matrix.shape[0])
        cuts = np.unique(np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, _BAND), side="right") - 1)
        for first, last in itertools.pairwise([*cuts.tolist(), len(most)]):
            count, band = last - first, slice(matrix.indptr[first], matrix.indptr[last])
            row = np.repeat(np.arange(count), np.diff(matrix.indptr[first : last + 1]))
            columns, data = matrix.indices[band], matrix.data[band]
            of_column = group.take(columns)
            keys = row * groups + of_column
            free = of_column < 0
            if several:
                free |= self.family.take(columns) != family[first + row]
            if free.any():
                most[first:last] = sum_by(row[free], (self.box[columns[free]] * data[free]).upper, count)
                keys, data = keys[~free], data[~free]
            if count * groups <= 4 * len(keys):
                most[first:last] += max_by(keys, data, count * groups).reshape(count, groups).sum(axis=1)
            else:
                cells, keys = np.unique(keys, return_inverse=True)
                most[first:last] += sum_by(cells // groups, max_by(keys, data, len(cells)), count)
        return most
