"""LP and MPS files as expressions."""

from __future__ import annotations

import numbers
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError, warn
from qdsl.formats.atomic import PathLike
from qdsl.formats.lp.bounds import by_relaxation, closed, narrowed, no_worse_than
from qdsl.formats.lp.grids import GridSearch, Plan
from qdsl.formats.lp.incumbent import SECONDS, Incumbent, search
from qdsl.formats.lp.model import LinearModel
from qdsl.formats.lp.parsing import Form, read_model
from qdsl.formats.lp.substitution import unchanged
from qdsl.ir.arrays import Array, first_true
from qdsl.ir.declaration import Declaration, Definition
from qdsl.language.coefficients import quadratic_form, vector
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, as_expr
from qdsl.language.variables import Binary, Integer, Real, Variables, positive_integer
from qdsl.reductions.cut_off import CUT_OFF, sealed
from qdsl.tables import counted

_LOOSE = 1e3  # a bound this many times the incumbent's largest value only stands for "no limit"

Steps: TypeAlias = int | Mapping[str, int] | None
Bounds: TypeAlias = Mapping[str, tuple[float | None, float | None]] | None


def read_lp(path: PathLike, *, steps: Steps = None, bounds: Bounds = None) -> Expr:
    """The model in an LP file, which may be gzipped, with the file's names. A maximisation is negated.

    A continuous column that an equality defines takes no bits, and the others get grids on which the rows
    can be met. Solutions show both kinds by name, and the model's ``guarantee`` says what the grids may cost.

    - ``steps`` sets those grids, as in ``Real``: one number, or name → number. A named column keeps its bits.
    - ``bounds`` is name → (lower, upper), for a column that neither the rows nor the objective bound.

    >>> import pathlib, tempfile
    >>> text = "Maximize\\n 5 p + 4 q\\nSubject To\\n cap: 2 p + 3 q <= 9\\nGeneral\\n p q\\nEnd\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "plan.lp")).write_text(text)
    ...     best = read_lp(path).compile().solve("highs").best
    >>> int(best["p"]), int(best["q"]), best.objective
    (4, 0, -20.0)
    """
    return _read(path, "lp", steps, bounds)


def read_mps(path: PathLike, *, steps: Steps = None, bounds: Bounds = None) -> Expr:
    """The model in an MPS file, as ``read_lp`` gives it. An integer column with no bounds there is 0 or 1.

    >>> import pathlib, tempfile
    >>> text = "NAME\\nROWS\\n N cost\\nCOLUMNS\\n w cost -2\\nBOUNDS\\n UP b w 1.5\\nENDATA\\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "plan.mps")).write_text(text)
    ...     read_mps(path, steps=3).compile().variables
    ['w.bit0', 'w.bit1']
    """
    return _read(path, "mps", steps, bounds)


def _read(path: PathLike, form: Form, steps: Steps, bounds: Bounds) -> Expr:
    stored = read_model(path, form)
    try:
        model = _within(LinearModel.of(stored), {} if bounds is None else bounds)
        plan, notes = _planned(model, *_counts(model, steps), os.path.basename(path))
        return _expression(plan, notes)
    except QdslError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def _positions(model: LinearModel, names: Mapping[str, Any]) -> list[int]:
    position = {name: at for at, name in enumerate(model.columns)}
    if unknown := [name for name in names if name not in position]:
        raise QdslError(f"there is no column {unknown[0]!r}")
    return [position[name] for name in names]


def _within(model: LinearModel, bounds: Mapping[str, Any]) -> LinearModel:
    if not isinstance(bounds, Mapping):
        raise QdslError(f"bounds is a dict from names to (lower, upper), not {bounds!r:.80}")
    lower, upper = model.lower.copy(), model.upper.copy()
    for at, (name, pair) in zip(_positions(model, bounds), bounds.items(), strict=True):
        least, most = _pair(name, pair)
        lower[at], upper[at] = max(lower[at], least), min(upper[at], most)
    return replace(model, lower=lower, upper=upper)


def _pair(name: str, pair: Any) -> tuple[float, float]:
    ends = list(pair) if np.iterable(pair) else []
    if len(ends) != 2 or not all(
        end is None or (isinstance(end, numbers.Real) and end == end) for end in ends
    ):
        raise QdslError(f"the bounds of {name!r} must be (lower, upper), not {pair!r:.80}")
    return -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])


def _counts(model: LinearModel, steps: Steps) -> tuple[Array, Array]:
    """The steps that each column was given, or 0, and whether it was given them by name."""
    counts = np.zeros(len(model.columns), dtype=np.int64)
    if not isinstance(steps, Mapping):
        return counts + (0 if steps is None else _count(steps, "steps")), counts > 0
    counts[_positions(model, steps)] = [_count(count, f"steps of {name!r}") for name, count in steps.items()]
    return counts, counts > 0


def _count(steps: Any, what: str) -> int:
    return min(positive_integer(steps, what), 2**62)  # `Real` has the limit


def _planned(model: LinearModel, steps: Array, named: Array, source: str) -> tuple[Plan, list[str]]:
    """With a note for each column. A file of whole, bounded columns calls for no search."""
    box = closed(model)
    if (at := first_true(box.lower > box.upper)) is not None:
        raise QdslError(f"its bounds and rows leave {model.columns[at]!r} no value")
    box = by_relaxation(box, np.isinf(box.lower), np.isinf(box.upper))
    if not model.is_continuous.any() and np.isfinite(box.upper - box.lower).all():
        return Plan(unchanged(model), box.lower, box.upper, 0 * steps), [""] * len(steps)

    deadline = time.monotonic() + SECONDS
    incumbent, is_chosen = search(box), model.is_continuous & (steps == 0)
    if incumbent.bound == np.inf and np.isinf(box.upper - box.lower).any():
        raise QdslError("no point meets all its rows")
    wide = narrowed(box, is_chosen & (incumbent.bound < np.inf))
    box = _cut_off(wide, is_chosen, incumbent)
    grids = GridSearch(model, box, steps, named, incumbent)
    plan = grids.best()
    is_kept, notes = ~plan.substitution.defined, []
    if (at := first_true(is_kept & np.isinf(box.upper - box.lower))) is not None:
        name, side = model.columns[at], "above" if box.upper[at] == np.inf else "below"
        raise QdslError(
            f"nothing bounds {name!r} from {side}, so no bits can hold it: "
            f"pass bounds={{{name!r}: (lower, upper)}}"
        )
    if model.is_continuous.any():
        notes.append(f"{source}: {grids.describe(plan)}")
        if is_chosen.any() and grids.is_costly(plan):
            warn(f"{notes[0]}. Pass steps= for other grids")
    if time.monotonic() > deadline:
        notes.append(f"{source}: its searches took so long that another reading may give other bits")
    if (is_cut := is_kept & ((box.lower > wide.lower) | (box.upper < wide.upper))).any():
        notes.append(
            f"{source}: a feasible point's objective bounds {counted(int(is_cut.sum()), 'column')}, such as "
            f"{model.columns[is_cut.argmax()]!r}. {CUT_OFF}"
        )
    return plan, ["\n".join(notes) * each for each in (is_cut | model.is_continuous).tolist()]


def _cut_off(box: LinearModel, is_chosen: Array, incumbent: Incumbent) -> LinearModel:
    """With the bounds that points as good as the incumbent keep to, where there were none to speak of."""
    if (x := incumbent.x) is None:
        return box
    far = np.where(is_chosen, _LOOSE * (np.abs(x[~box.whole]).max(initial=0.0) or np.inf), np.inf)
    below, above = box.lower <= -far, box.upper >= far
    if not (below | above).any() or (relaxation := no_worse_than(box, x)) is None:
        return box
    return by_relaxation(box, below, above, relaxation)


def _expression(plan: Plan, notes: list[str]) -> Expr:
    model = plan.substitution.model
    variables = [Variables(replace(_declaration(plan, j), note=note)) for j, note in enumerate(notes)]
    products = sparse.tril(model.hessian).tocoo()
    couplings = products.row, products.col, products.data / (1 + (products.row == products.col))
    total = quadratic_form(vector(variables), model.cost, couplings, model.offset)
    matrix = model.matrix
    terms = [c * variables[j] for c, j in zip(matrix.data.tolist(), matrix.indices.tolist(), strict=True)]
    rows = zip(model.rows, model.row_lower, model.row_upper, pairwise(matrix.indptr), strict=True)
    for name, lower, upper, (start, stop) in rows:
        left = sum(terms[start:stop], as_expr(0))
        if lower == upper:
            total += Const(left == upper, name)
            continue
        if lower > -np.inf:
            total += Const(left >= lower, name)
        if upper < np.inf:
            total += Const(left <= upper, name)
    bounded = [each for each in variables if each.declaration.note.endswith(CUT_OFF)]
    return sealed(total, bounded[0]) if bounded else total


def _declaration(plan: Plan, j: int) -> Declaration:
    model, defined, back = plan.substitution.model, plan.substitution.defined, plan.substitution.back
    name, least, most = model.columns[j], float(plan.lower[j]), float(plan.upper[j])
    if defined[j]:
        own = slice(back.indptr[j], back.indptr[j + 1])
        names = tuple(model.columns[k] for k in back.indices[own])
        definition = Definition(names, tuple(back.data[own].tolist()), float(plan.substitution.constant[j]))
        return replace(Real(name, 0, 0, steps=1).declaration, definition=definition)
    if model.whole[j]:
        return (Binary(name) if (least, most) == (0, 1) else Integer(name, least, most)).declaration
    return Real(name, least, most, steps=max(int(plan.steps[j]), 1)).declaration
