"""The clustering objective of Kumar et al., arXiv:1708.05753."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError, check_size, check_terms
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.axes import is_declared, rearranged
from qdsl.language import latex, text
from qdsl.language.alignment import fitted
from qdsl.language.constraints import checked_label
from qdsl.language.data import numbers_of
from qdsl.language.expression import Expr, as_expr
from qdsl.language.frames import is_pandas
from qdsl.typing import Data, Metric, Operand

_MEASURED_AT_ONCE = 2048  # more points wait for compile(), which knows max_terms


class Distance(Expr):
    """The sum of distances within clusters.

    For binaries q of shape (N, K) it is ½ Σ_ij d_ij Σ_a q_ia q_ja, and for spins of shape (N,) it is
    ½ Σ_ij d_ij s_i s_j. ``metric`` is any of SciPy's, a callable on two points, or "precomputed".
    It need not be symmetric. ``normalize`` divides by the largest distance. ``points`` has a row for each
    of the N, and ``label`` is the term's name in reports.

    >>> from qdsl import Spin
    >>> Distance([[0.0], [1.0], [5.0]], Spin("s", shape=3)).compile().to_ising()[1]
    {('s[0]', 's[1]'): 1.0, ('s[0]', 's[2]'): 5.0, ('s[1]', 's[2]'): 4.0}
    """

    __slots__ = ("_distances", "_pending", "label", "q")

    def __init__(
        self,
        points: Data,
        q: Operand,
        metric: Metric = "euclidean",
        normalize: bool = False,
        *,
        label: str | None = None,
    ) -> None:
        self.shape, self.q, self.label = (), as_expr(q), checked_label(label)
        kind = getattr(getattr(self.q, "declaration", None), "kind", None)
        if self.q.ndim not in (1, 2) or kind == ("Binary", "Spin")[self.q.ndim == 2]:
            raise QdslError(
                f"Distance needs binaries of shape (N, K) or spins of shape (N,), and {self.q} is "
                f"{kind or 'an expression'} of shape {self.q.shape}"
            )
        points = _in_order(points, self.q, is_square=isinstance(metric, str) and metric == "precomputed")
        if points.ndim not in (1, 2) or len(points) != len(self.q):
            raise QdslError(
                f"the points have shape {points.shape} and {self.q} has {self.q.shape}: one row each"
            )
        points = points.reshape(len(points), -1 if points.size else 0)
        self._distances: Array | None = None
        self._pending: tuple[Any, ...] = (points, metric, normalize)
        if len(points) <= _MEASURED_AT_ONCE or not isinstance(metric, str) or metric == "precomputed":
            self._distances, self._pending = _distances(*self._pending), ()

    @property
    def distances(self) -> Array:
        """The N × N matrix d."""
        if self._distances is None:
            count = len(self.q)
            # An expression's elements may be numbers, which have no terms.
            pairs = (self.q.size if self.q._is_leaf else count) * (count - 1) // 2
            check_terms(pairs, f"Distance over {count:,} points")
            self._distances = _distances(*self._pending)
        return self._distances

    def _name(self) -> str:
        return self.label or f"Distance({self.q})"

    def _operands(self) -> Sequence[Expr]:
        return (self.q,)

    def _compute(self, values: list[Array]) -> Any:
        return np.sum(values[0] * (self.distances @ values[0])) / 2

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * len(self.q) ** 2, "to_sympy")
        return np.sum(values[0] * (text.exact(self.distances) @ values[0])) / 2

    def _text(self, depth: int) -> str:
        shown = np.broadcast_to(0.0, (len(self.q),) * 2) if self._distances is None else self._distances
        return f"Distance({text.array(shown)}, {text.part(self.q, depth)})"

    def _latex(self, depth: int) -> str:
        q = f"{{{latex.as_factor(self.q, depth)}}}"
        pair = rf"\sum_a {q}_{{ia}} {q}_{{ja}}" if self.q.ndim == 2 else f"{q}_i {q}_j"
        return rf"\tfrac{{1}}{{2}} \sum_{{ij}} d_{{ij}} {pair}"

    def _content(self) -> tuple[Any, ...]:
        return (self.distances,)


def _in_order(points: Any, q: Expr, is_square: bool) -> Array:
    """With a row for each label of q's first axis, and for precomputed distances a column too."""
    shape: Shape = ()
    if is_pandas(points) and is_declared(q.shape):
        shape = rearranged(q.shape, [0, 0 if is_square else None][: points.ndim])
    return fitted(points, shape, "the points of Distance", numbers_of)


def _distances(points: Array, metric: Metric, normalize: bool) -> Array:
    if not (isinstance(metric, str) and metric == "precomputed"):
        distances = _measured(points, metric)
    elif (distances := points).shape[0] != points.shape[1]:
        raise QdslError(f"precomputed distances must be square, not of shape {points.shape}")
    if normalize and (largest := np.abs(distances).max(initial=0.0)):
        distances /= largest
    return distances


def _measured(points: Array, metric: Metric) -> Array:
    """The distance from each point to each other one."""
    check_size(len(points) ** 2, f"Distance over {len(points):,} points")
    from scipy.spatial.distance import pdist, squareform

    def upper(rows: Array) -> Array:
        try:
            condensed = pdist(rows, metric)
        except (ValueError, TypeError) as error:
            raise QdslError(f"Distance cannot use the metric {metric!r}: {error}") from error
        if not np.isfinite(condensed).all():
            raise QdslError(f"the metric {metric!r} gives NaN or infinity between some of the points")
        return np.asarray(squareform(condensed))[: len(rows), : len(rows)]

    if isinstance(metric, str):
        return upper(points)
    # pdist reads only i < j, and a callable need not be symmetric.
    return np.where(np.tri(len(points), dtype=bool), upper(points[::-1])[::-1, ::-1], upper(points))
