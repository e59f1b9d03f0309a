"""The clustering objective of Kumar et al., arXiv:1708.05753."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array
from qdsl.language import latex, text
from qdsl.language.constraints import checked_label
from qdsl.language.expression import Expr, as_expr, numbers_of


class Distance(Expr):
    """The sum of distances within clusters.

    For binaries q of shape (N, K) it is ½ Σ_ij d_ij Σ_a q_ia q_ja, and for spins of shape (N,) it is
    ½ Σ_ij d_ij s_i s_j. ``metric`` is any of SciPy's, a callable on two points, or "precomputed".
    ``normalize`` divides by the largest distance.

    >>> from qdsl import Spin
    >>> Distance([[0.0], [1.0], [5.0]], Spin("s", shape=3)).compile().to_ising()[1]
    {('s[0]', 's[1]'): 1.0, ('s[0]', 's[2]'): 5.0, ('s[1]', 's[2]'): 4.0}
    """

    __slots__ = ("distances", "label", "q")

    def __init__(
        self,
        points: Any,
        q: Any,
        metric: Any = "euclidean",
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
        points = numbers_of(points, "the points of Distance")
        if points.ndim not in (1, 2) or len(points) != len(self.q):
            raise QdslError(
                f"the points have shape {points.shape} and {self.q} has {self.q.shape}: one row each"
            )
        self.distances = _distances(points.reshape(len(points), -1 if points.size else 0), metric)
        if normalize and (largest := np.abs(self.distances).max(initial=0.0)):
            self.distances /= largest

    def _name(self) -> str:
        return self.label or f"Distance({self.q})"

    def _operands(self) -> Sequence[Expr]:
        return (self.q,)

    def _compute(self, values: list[Array]) -> Any:
        return np.sum(values[0] * (self.distances @ values[0])) / 2

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * self.distances.size, "to_sympy")
        return np.sum(values[0] * (text.exact(self.distances) @ values[0])) / 2

    def _text(self, depth: int) -> str:
        return f"Distance({text.array(self.distances)}, {text.part(self.q, depth)})"

    def _latex(self, depth: int) -> str:
        q = f"{{{latex.tight(self.q, depth)}}}"
        pair = rf"\sum_a {q}_{{ia}} {q}_{{ja}}" if self.q.ndim == 2 else f"{q}_i {q}_j"
        return rf"\tfrac{{1}}{{2}} \sum_{{ij}} d_{{ij}} {pair}"

    def _content(self) -> tuple[Any, ...]:
        return (self.distances,)


def _distances(points: Array, metric: Any) -> Array:
    if isinstance(metric, str) and metric == "precomputed":
        if points.shape[0] != points.shape[1]:
            raise QdslError(f"precomputed distances must be square, not of shape {points.shape}")
        return points
    check_size(len(points) ** 2, f"Distance over {len(points):,} points")
    from scipy.spatial.distance import pdist, squareform

    try:
        condensed = pdist(points, metric)
    except (ValueError, TypeError) as error:
        raise QdslError(f"Distance cannot use the metric {metric!r}: {error}") from error
    if not np.isfinite(condensed).all():
        raise QdslError(f"the metric {metric!r} gives NaN or infinity between some of the points")
    return np.asarray(squareform(condensed))[: len(points), : len(points)]
