"""What one-hot groups add to bound propagation: of each group's terms in a row, exactly one counts."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, any_by, min_by
from qdsl.ir.rows import Rows
from qdsl.reductions.whole import Whole

_MAX_GROWTH = 4  # of a group's terms in a row, when its absent members are written in


def less_group_minima(whole: Whole, rows: Rows, chosen: Array) -> tuple[Rows, Array]:
    """Some of the ``chosen`` whole rows, with each group's least coefficient moved into the constant.

    They have the same values wherever the groups hold. Also which rows they are.
    """
    groups = Analysis(whole.problem).groups
    shared = groups.of_variable[groups.ids] != groups.owner
    usable = np.append(whole.exact[groups.rows] & ~any_by(groups.owner[shared], len(groups)), False)
    group = groups.of_variable[rows.ids[0]]
    fits = chosen[rows.row] & usable[group] & ~rows.ids[1:].any(axis=0)
    pairs, pair, present = np.unique(
        rows.row[fits] * len(groups) + group[fits], return_inverse=True, return_counts=True
    )
    row, group = np.divmod(pairs, max(len(groups), 1))
    least, sizes = min_by(pair, rows.coef[fits], len(pairs)), groups.sizes[group]
    least = np.where(present < sizes, np.minimum(least, 0.0), least)
    useful = (least != 0) & (present > 1) & (sizes <= _MAX_GROWTH * present)

    found, position = np.unique(row[useful], return_inverse=True)
    zeros = whole.n.take(groups.rows[group[useful]])
    zeros = replace(zeros, coef=np.where(zeros.is_constant, -1.0, 1.0))
    return (rows.take(found) - (zeros * least[useful]).into(position, len(found))).merged(), found
