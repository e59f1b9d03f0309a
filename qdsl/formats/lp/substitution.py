"""Taking out the continuous columns that equalities define, by Gaussian elimination in exact fractions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from qdsl.errors import SizeError
from qdsl.formats.lp.model import LinearModel
from qdsl.ir.arrays import Array, Sparse, row_of
from qdsl.ir.reading import decimal, with_fractions_restored
from qdsl.ir.rows import ROUNDING, Rows

Form = dict[int, Fraction]  # by column, with the constant under CONSTANT
CONSTANT = -1

_MAX_WORK = 5_000_000  # terms updated, at a few microseconds each
_MAX_BITS = 256  # of a denominator: past it, the data were no short decimals
_CANCELLED = 1e-13


@dataclass(frozen=True, eq=False)
class Substitution:
    """The file's columns are ``back @ x + constant``, where x is a point of ``model``.

    That keeps every column and row in its place. A ``defined`` column is in none of its terms, and the row
    that defined it now holds its bounds.
    """

    model: LinearModel
    defined: Array
    back: Sparse
    constant: Array


@lru_cache(maxsize=4096)
def meant(value: float) -> Fraction:
    """The short decimal or the simple fraction that a float stands for."""
    exact, doubt = decimal(value)
    simple = exact.limit_denominator(10**5) if doubt else exact
    return simple if abs(simple - exact) <= ROUNDING * abs(value) else exact


def exact_rows(model: LinearModel) -> list[tuple[Form, list[Fraction | None]]]:
    """Each row's terms, and its two limits less what its fixed continuous columns add."""
    matrix, height = model.matrix, len(model.rows)
    limits = np.stack([model.row_lower, model.row_upper], axis=1)
    values = np.append(matrix.data, np.where(np.isfinite(limits), limits, 0.0))
    row = np.append(row_of(matrix), np.repeat(np.arange(height), 2))
    restored = with_fractions_restored(Rows(height, row, 0 * row[None], values)).coef.tolist()
    fixed = {
        j: meant(float(model.lower[j]))
        for j in np.flatnonzero(~model.whole & (model.lower == model.upper)).tolist()
    }
    rows = []
    for i, (start, stop) in enumerate(pairwise(matrix.indptr.tolist())):
        terms = dict(zip(matrix.indices[start:stop].tolist(), map(meant, restored[start:stop]), strict=True))
        added = sum(terms.pop(j) * fixed[j] for j in terms.keys() & fixed.keys())
        ends = zip(limits[i], restored[matrix.nnz + 2 * i : matrix.nnz + 2 * i + 2], strict=True)
        rows.append((terms, [meant(end) - added if np.isfinite(given) else None for given, end in ends]))
    return rows


def unchanged(model: LinearModel) -> Substitution:
    width = len(model.cost)
    return Substitution(
        model, np.zeros(width, dtype=bool), sparse.eye_array(width, format="csr"), np.zeros(width)
    )


def substitute(model: LinearModel, allowed: Array, room: Array, first: Array) -> Substitution:
    """Each equality defines one of its ``allowed`` columns, if it has any.

    That is one of the ``first`` if it can be, and then the one whose ``room`` can take up most of the row.
    """
    rows, height, width = exact_rows(model), len(model.rows), len(model.cost)
    forms = [terms for terms, _ in rows]
    forms.append({j: meant(c) for j, c in enumerate(model.cost.tolist()) if c})  # the objective is the last
    users: dict[int, set[int]] = defaultdict(set)
    for i, form in enumerate(forms):
        for j in form:
            users[j].add(i)
    row_of_defined: dict[int, int] = {}
    work, equalities = 0, np.flatnonzero(model.row_lower == model.row_upper).tolist()
    # Short rows first, which fill the others least.
    for i in sorted(equalities, key=lambda i: sum(allowed[j] for j in forms[i])):
        form = forms[i]
        if not (free := [j for j in form if j != CONSTANT and allowed[j]]):
            continue
        reach = {j: (first[j], float(f"{abs(form[j]) * room[j]:.9g}")) for j in free}
        most = max(reach.values())
        # Among equals, the one in the fewest and shortest rows: a penalty grows as its row's square.
        *_, pivot = max(
            (-len(users[j]), -sum(len(forms[k]) for k in users[j]), j) for j in free if reach[j] == most
        )
        form[CONSTANT] = form.get(CONSTANT, 0) - (rows[i][1][0] or Fraction(0))
        scale = -form.pop(pivot)
        forms[i] = value = {j: c / scale for j, c in form.items() if c}
        row_of_defined[pivot] = i
        others = users.pop(pivot) - {i}
        if (work := work + len(others) * len(value)) > _MAX_WORK:
            raise SizeError(
                f"substituting its equalities takes over {_MAX_WORK:,} terms: "
                "name the columns in steps= to keep them"
            )
        for other in others:
            _add(forms[other], forms[other].pop(pivot), value, users, other)
    if not row_of_defined:
        return unchanged(model)

    limits = [ends for _, ends in rows]
    for j, i in row_of_defined.items():
        limits[i] = [
            meant(float(end)) if np.isfinite(end) else None for end in (model.lower[j], model.upper[j])
        ]
    constants = [form.pop(CONSTANT, Fraction(0)) for form in forms]
    lower, upper = (
        np.array(
            [
                infinite if end is None else _difference(end, c)
                for end, c in zip(ends, constants, strict=False)
            ]
        )
        for infinite, ends in zip((-np.inf, np.inf), zip(*limits, strict=True), strict=True)
    )
    matrix, defined, constant = _matrix(forms, width), np.zeros(width, dtype=bool), np.zeros(width)
    columns, places = list(row_of_defined), list(row_of_defined.values())
    defined[columns], constant[columns] = True, [float(constants[i]) for i in places]
    placing = sparse.csr_array((np.ones(len(places)), (columns, places)), shape=(width, height + 1))
    back = sparse.csr_array(sparse.diags_array(1.0 * ~defined) + placing @ matrix)
    back.eliminate_zeros()
    pull = model.hessian @ constant
    reduced = replace(
        model,
        cost=matrix[[height]].toarray()[0] + back.T @ pull,
        hessian=sparse.csr_array(back.T @ model.hessian @ back),
        offset=model.offset + float(constants[height]) + constant @ pull / 2,
        matrix=matrix[:height],
        row_lower=lower,
        row_upper=upper,
    )
    return Substitution(reduced, defined, back, constant)


def _add(form: Form, factor: Fraction, value: Form, users: dict[int, set[int]], place: int) -> None:
    for j, c in value.items():
        before = form.get(j, 0)
        total = before + factor * c
        if not total or (before and abs(float(total)) <= _CANCELLED * abs(float(before))):
            del form[j]
            users[j].discard(place)
        else:
            form[j] = Fraction(float(total)) if total.denominator.bit_length() > _MAX_BITS else total
            users[j].add(place)


def _difference(limit: Fraction, constant: Fraction) -> float:
    left = float(limit - constant)
    return left if abs(left) > _CANCELLED * abs(limit) else 0.0


def _matrix(forms: list[Form], width: int) -> Sparse:
    row = np.repeat(np.arange(len(forms)), list(map(len, forms)))
    column = np.array([j for form in forms for j in form], dtype=np.int64)
    values = np.array([float(c) for form in forms for c in form.values()])
    return sparse.csr_array((values, (row, column)), shape=(len(forms), width))
