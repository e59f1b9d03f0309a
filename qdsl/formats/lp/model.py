"""What an LP or MPS file holds, as arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Sparse, first_true

_MAX_DENSE = 2000  # columns in products, for their eigenvalues
_CANCELLED = 1e-13


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Minimise ``offset + cost @ x + x @ hessian @ x / 2``, with ``matrix @ x`` and ``x`` within bounds."""

    columns: list[str]
    rows: list[str]
    cost: Array
    hessian: Sparse
    offset: float
    matrix: Sparse
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    whole: Array

    @staticmethod
    def of(model: Any) -> LinearModel:
        """From a ``highspy.HighsModel``. A maximisation is negated."""
        lp, names = model.lp_, model.lp_.col_names_
        kinds = np.array([kind.name for kind in lp.integrality_] or ["kContinuous"] * len(names))
        if (at := first_true(~np.isin(kinds, ("kInteger", "kContinuous")))) is not None:
            raise QdslError(f"{names[at]!r} is semi-continuous: write it with a binary that switches it on")
        sign = -1.0 if lp.sense_.name == "kMaximize" else 1.0
        triangle = _by_column(model.hessian_, model.hessian_.dim_, model.hessian_.dim_)
        triangle.resize((len(names), len(names)))
        found = LinearModel(
            names,
            lp.row_names_,
            sign * np.array(lp.col_cost_),
            sparse.csr_array(sign * (triangle + sparse.tril(triangle, -1).T)),
            sign * lp.offset_,
            _by_column(lp.a_matrix_, lp.num_row_, lp.num_col_),
            _as_meant(lp.row_lower_),
            _as_meant(lp.row_upper_),
            _as_meant(lp.col_lower_),
            _as_meant(lp.col_upper_),
            kinds == "kInteger",
        )
        if (at := first_true(~np.isfinite(found.cost))) is not None:
            raise QdslError(f"the cost of {names[at]!r} is not finite")
        return found

    def to_highs(self) -> Any:
        import highspy

        model, highs = highspy.HighsModel(), highspy.Highs()
        lp, (height, width) = model.lp_, self.matrix.shape
        lp.num_row_, lp.num_col_, lp.row_names_, lp.col_names_ = height, width, self.rows, self.columns
        lp.col_cost_ = self.cost
        lp.offset_ = self.offset
        lp.col_lower_ = self.lower
        lp.col_upper_ = self.upper
        lp.row_lower_, lp.row_upper_ = self.row_lower, self.row_upper
        if self.whole.any():
            lp.integrality_ = [highspy.HighsVarType(each) for each in self.whole.astype(int).tolist()]
        _store(lp.a_matrix_, self.matrix)
        if self.hessian.nnz:
            model.hessian_.dim_ = width
            _store(model.hessian_, sparse.tril(self.hessian))
        highs.silent()
        if highs.passModel(model) == highspy.HighsStatus.kError:
            raise QdslError("HiGHS does not take the model's numbers: rescale the data")
        return highs

    @property
    def is_continuous(self) -> Array:
        """The columns that need a grid."""
        return np.asarray(~self.whole & (self.lower < self.upper))

    @cached_property
    def curvature(self) -> float:
        """The largest λ at which ``hessian − λ · its diagonal`` is convex. Negative if none is known."""
        used = np.flatnonzero(np.diff(self.hessian.indptr))
        diagonal = self.hessian.diagonal()[used]
        if (diagonal <= 0).any():
            return -1.0
        if self.hessian.nnz == len(used):
            return 1.0
        if len(used) > _MAX_DENSE:
            return -1.0
        unit = self.hessian[used][:, used].toarray() / np.sqrt(np.outer(diagonal, diagonal))
        least = float(np.linalg.eigvalsh(unit)[0])
        return 0.0 if abs(least) < 1e-9 else least * (1 - 1e-6)

    def objective(self, x: Array) -> float:
        return float(self.offset + self.cost @ x + x @ (self.hessian @ x) / 2)

    def gradient(self, x: Array) -> Array:
        return np.asarray(self.cost + self.hessian @ x)

    def shifted(self, by: Array) -> LinearModel:
        """Over the columns ``x + by``."""
        moved = self.matrix @ by
        return replace(
            self,
            cost=self.gradient(-by),
            offset=self.objective(-by),
            row_lower=self.row_lower + moved,
            row_upper=self.row_upper + moved,
            lower=self.lower + by,
            upper=self.upper + by,
        )


def _as_meant(limits: list[float]) -> Array:
    """A writer that moves constants to the right leaves 0.9999999999999858 for 128.2 − 127.2."""
    given, short = np.array(limits), np.array([float(f"{each:.7g}") for each in limits])
    is_near = np.isclose(given, short, rtol=_CANCELLED, atol=0) & np.isclose(given, short, rtol=0, atol=1e-9)
    return np.where(is_near, short, given)


def _by_column(stored: Any, height: int, width: int) -> Sparse:
    parts = (
        np.array(stored.value_, dtype=float),
        np.array(stored.index_, dtype=np.int64),
        stored.start_ or [0],
    )
    matrix = sparse.csc_array(parts, shape=(height, width)).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _store(stored: Any, matrix: Sparse) -> None:
    matrix = sparse.csc_array(matrix)
    stored.start_, stored.index_, stored.value_ = matrix.indptr, matrix.indices, matrix.data
