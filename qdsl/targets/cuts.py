"""Making a MILP safe from a solver's tolerances: room for what is feasible, and cuts for what is not."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, any_by, is_whole, max_by, row_of
from qdsl.ir.grids import common_step
from qdsl.ir.problem import Problem
from qdsl.targets.linearisation import HELPER
from qdsl.targets.milp import Milp

_RESOLVED = 2.0**-17  # of a row's largest coefficient: HiGHS tells this much from nothing
_BASE = 2.0**10


def loosened(milp: Milp, room: Array) -> Milp:
    return replace(milp, row_lower=milp.row_lower - room, row_upper=milp.row_upper + room)


def with_tolerances(milp: Milp, problem: Problem) -> Milp:
    """With the room that the problem's conditions have."""
    return loosened(milp, np.append(problem.conditions.tolerance, 0.0)[milp.condition])  # a helper has none


def clearance(milp: Milp) -> Array:
    """Room for the rows whose values may lie closer together than HiGHS can tell.

    Its presolve loses feasible points that are within its tolerance of a limit.
    """
    row, count = row_of(milp.matrix), len(milp.condition)
    room = _RESOLVED * max_by(row, np.abs(milp.matrix.data), count)
    coarse = common_step(row, milp.matrix.data, count) >= room
    continuous = any_by(row[~milp.integer[milp.matrix.indices]], count)
    # A helper that ties down a continuous column excludes no point.
    return np.where(np.where(continuous, milp.condition == HELPER, coarse), 0.0, room)


def with_digits(milp: Milp, row: Sparse, limit: float) -> Milp:
    """With ``row @ x <= limit`` on whole columns, to its last digit, in small whole coefficients.

    It is long addition: a row for each digit, with a new whole column for each carry.
    """
    columns, lower, upper = row.indices, milp.lower[row.indices], milp.upper[row.indices]
    shift = 0 if is_whole(row.data).all() else 52 - np.frexp(np.abs(row.data).max())[1]
    scaled = np.ldexp(row.data, shift)
    rest = np.rint(scaled)
    limit = np.ldexp(limit, shift) + np.abs(scaled - rest) @ np.maximum(-lower, upper)
    rest, digits = np.append(rest, np.floor(limit)), []
    while np.abs(rest[:-1]).max() > _BASE:
        higher = np.rint(rest / _BASE)
        digits.append(rest - _BASE * higher)
        rest = higher
    table, count = np.array([*digits, rest]), len(digits)
    reach = np.abs(table[:-1]) @ np.append(np.maximum(-lower, upper), 1.0)
    carry = np.full(count, np.ceil(reach.max(initial=0.0) / (_BASE - 1)) + 1)
    own = sparse.lil_array((count + 1, len(milp.cost)))
    own[:, columns] = table[:, :-1]
    carries = np.eye(count + 1, count, -1) - _BASE * np.eye(count + 1, count)
    return _extended(milp, own, carries, table[:, -1], -carry, carry)


def excluding(milp: Milp, columns: Array, values: Array) -> Milp:
    """Without the points where these whole columns have these values.

    Each way in which a column can move gets a binary that says it has, and one of those must be set.
    """
    down, up = values > milp.lower[columns], values < milp.upper[columns]
    moved, sign = np.append(columns[down], columns[up]), np.repeat([1.0, -1.0], [down.sum(), up.sum()])
    far_end, count = np.append(milp.upper[columns[down]], milp.lower[columns[up]]), len(moved)
    length = sign * (far_end - np.append(values[down], values[up])) + 1
    own = sparse.coo_array((sign, (np.arange(count), moved)), shape=(count + 1, len(milp.cost)))
    moves = sparse.vstack([sparse.diags_array(length), sparse.coo_array(-np.ones((1, count)))])
    return _extended(milp, own, moves, np.append(sign * far_end, -1.0), np.zeros(count), np.ones(count))


def _extended(milp: Milp, old: Sparse, new: Sparse, limit: Array, lower: Array, upper: Array) -> Milp:
    """With new whole columns y, the rows ``old @ x + new @ y <= limit``, and no names."""
    added = {
        "cost": np.zeros(len(lower)),
        "lower": lower,
        "upper": upper,
        "integer": np.ones(len(lower), dtype=bool),
        "row_lower": np.full(len(limit), -np.inf),
        "row_upper": limit,
        "condition": np.full(len(limit), HELPER),
    }
    longer: dict[str, Any] = {name: np.append(getattr(milp, name), each) for name, each in added.items()}
    matrix = sparse.block_array([[milp.matrix, None], [old, sparse.coo_array(new)]], format="csr")
    return replace(milp, matrix=matrix, column_names=(), row_names=(), **longer)
