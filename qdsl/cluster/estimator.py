"""The scikit-learn face of the package."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from qdsl.cluster import geometry
from qdsl.cluster.one_hot import OneHotQubo
from qdsl.cluster.rules import Links, Rules
from qdsl.cluster.search import minimise_inertia
from qdsl.cluster.solver import Solver
from qdsl.cluster.split import PairwiseSplitter
from qdsl.cluster.tree import ClusterTree, grow, leaf_labels, restate, route
from qdsl.errors import DEFAULT_MAX_TERMS, QdslError, SizeError
from qdsl.ir.arrays import Array
from qdsl.typing import Data, Metric, Sampler

MAX_DENSE_POINTS = 10_000  # where a fit holds the distances between all the points
MAX_CLUSTERS = 1_000
MAX_CELLS = 20_000_000  # points × clusters
_MAX_COORDINATE = 1e140  # its square, summed over every pair, stays within float64
_LEAST_SHARE = 1e-12  # of the largest weight: a cluster's must never be 0


class QuboClustering(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clustering by QUBOs, as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters : the number of clusters, none of which is left empty.
    method : ``"one_hot"`` gives a point a bit per cluster on offer. ``"binary"`` uses only QUBOs with one
        bit a point and no constraint, and splits hierarchically.
    objective : ``"inertia"``, which k-means minimises, or ``"pairwise"``, the distances within clusters.
    metric : for ``"pairwise"``, any of SciPy's, a callable on two points, or ``"precomputed"``. A
        callable that is not symmetric counts as the mean of its two directions.
    sampler : a dimod sampler that gets every QUBO, or None for the built-in annealer.
    random_state : an integer or a ``RandomState``, for repeatable fits.
    min_cluster_size, max_cluster_size : bounds on the number of points in every cluster.
    solve_args : keywords for every ``Model.solve``. A sampler's output is polished unless they say otherwise.

    Attributes
    ----------
    labels_ : each point's cluster.
    cluster_centers_ : the clusters' means, or None for precomputed distances.
    inertia_ : the sum of squared distances to the means. Precomputed distances are taken as Euclidean.
    objective_ : the value of the chosen objective.
    tree_ : for ``"binary"``, the ``ClusterTree`` of splits before any refinement; otherwise None.
    model_ : the last ``Model`` solved, or None if none was compiled.
    n_qubos_ : how many QUBOs were solved.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]]
    >>> clustering = QuboClustering(2, random_state=0).fit(X)
    >>> clustering.labels_, round(clustering.inertia_, 3)
    (array([0, 0, 0, 1, 1, 1]), 2.667)
    >>> clustering.predict([[7, 7]])
    array([1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        method: Literal["one_hot", "binary"] | str = "one_hot",
        objective: Literal["inertia", "pairwise"] | str = "inertia",
        metric: Metric = "euclidean",
        sampler: Sampler | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        min_cluster_size: int | None = None,
        max_cluster_size: int | None = None,
        solve_args: Mapping[str, object] | None = None,
    ) -> None:
        self.n_clusters, self.method, self.objective, self.metric = n_clusters, method, objective, metric
        self.sampler, self.random_state, self.solve_args = sampler, random_state, solve_args
        self.min_cluster_size, self.max_cluster_size = min_cluster_size, max_cluster_size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def fit(
        self,
        X: Data,
        y: object = None,
        sample_weight: Data | None = None,
        *,
        must_link: Links = None,
        cannot_link: Links = None,
    ) -> Self:
        """Cluster the rows of X. ``must_link`` and ``cannot_link`` are pairs of row numbers; y is ignored.

        A row with a ``sample_weight`` of 2 counts as two in the objective, and as one in a cluster's size.

        >>> QuboClustering(2, random_state=0).fit([[0], [1], [9], [11]], cannot_link=[(0, 1)]).labels_
        array([0, 1, 1, 1])
        >>> QuboClustering(2, random_state=0).fit([[0], [2], [5]], sample_weight=[9, 9, 0.1]).labels_
        array([0, 1, 1])
        """
        self._check_parameters()
        X = np.asarray(validate_data(self, X, dtype=np.float64, order="C"))
        weights = _checked_weights(sample_weight, X)
        if self.n_clusters > len(X):
            raise QdslError(f"n_clusters={self.n_clusters} is more than the n_samples={len(X)} points")
        count, bounds = int(self.n_clusters), (self.min_cluster_size, self.max_cluster_size)
        rules = Rules(len(X), count, must_link, cannot_link, *bounds)
        if rules.binding and self.method == "binary":
            raise QdslError('links and bounds on cluster sizes need method="one_hot"')
        self._check_size(X, rules)
        # A row of no weight is only labelled afterwards, unless a rule or an empty cluster may need it.
        is_held = (weights > 0) | rules.binding | (np.count_nonzero(weights) < count)
        if not is_held.all():
            rules = Rules(int(is_held.sum()), count, None, None, None, None)
        shares = np.maximum(weights / weights.max(), _LEAST_SHARE) * is_held
        points = geometry.Points(X, shares)[np.flatnonzero(is_held)]
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        solver = Solver(self.sampler, self.solve_args or {}, rng)

        metric = geometry.Metric(self.metric, X) if self.objective == "pairwise" else None
        distances = None if metric is None else metric.within(X)
        weighted = distances
        if distances is not None and (shares != 1).any():
            weighted = distances[np.ix_(is_held, is_held)] * np.outer(points.weights, points.weights)
        labels, tree = self._search(points, weighted, rules, solver)
        self.model_, self.n_qubos_ = solver.model, solver.count
        if labels is None:
            cause = "the links and sizes may contradict each other, or " * rules.binding
            raise QdslError(
                f"no sample met the constraints: {cause}the solver needs more effort, which solve_args "
                'can give ({"num_reads": 100}, {"polish": True})'
            )
        if tree is None or distances is None:  # number the clusters as they first appear
            labels = np.argsort(np.argsort(np.unique(labels, return_index=True)[1]))[labels]
        if tree is not None:
            restate(tree, np.flatnonzero(is_held), weights.max() ** (1 if distances is None else 2))

        self.labels_ = np.zeros(len(X), np.int64)
        self.tree_ = tree
        self._metric = metric
        self._shares = shares
        self.labels_[is_held], self._n_features_out = labels, count
        if distances is not None and self.metric == "precomputed":
            members = self._members()
            # The mean squared distance to a cluster's points is that to its mean, plus this.
            self.cluster_centers_, self._spread = None, ((distances**2 @ members) * members).sum(axis=0) / 2
        else:
            self.cluster_centers_ = geometry.means(points, labels)[0]
        if not is_held.all():
            self.labels_[~is_held] = self._in_chunks(self._predicted, X[~is_held])
        if self.cluster_centers_ is None:
            self.inertia_ = float(self._spread @ np.bincount(self.labels_, weights))
        else:
            self.inertia_ = float(weights @ ((X - self.cluster_centers_[self.labels_]) ** 2).sum(axis=1))
        self.objective_ = self.inertia_
        if distances is not None:
            self.objective_ = geometry.pair_sum(distances, self.labels_, weights)
        return self

    def predict(self, X: Data) -> Array:
        """The nearest mean or, for ``"pairwise"``, the cluster whose sum a point adds least to.

        Links and size bounds do not apply. Precomputed distances run from the new points to the fitted ones.

        >>> QuboClustering(2, random_state=0).fit([[0], [1], [8], [9]]).predict([[2], [7]])
        array([0, 1])
        """
        return self._in_chunks(self._predicted, self._checked(X))

    def transform(self, X: Data) -> Array:
        """Each point's Euclidean distance to each cluster's mean, which precomputed distances imply.

        >>> QuboClustering(2, random_state=0).fit([[0], [2], [8], [10]]).transform([[3]])
        array([[2., 6.]])
        """
        return np.asarray(np.sqrt(self._in_chunks(self._squared, self._checked(X))))

    def score(self, X: Data, y: object = None, sample_weight: Data | None = None) -> float:
        """Minus the sum of squared distances to the nearest means, so that higher is better; y is ignored.

        >>> QuboClustering(2, random_state=0).fit([[0], [2], [8], [10]]).score([[3], [9]])
        -4.0
        """
        X = self._checked(X)
        nearest = self._in_chunks(lambda rows: self._squared(rows).min(axis=1), X)
        return -float(_checked_weights(sample_weight, X) @ nearest)

    def _checked(self, X: Data) -> Array:
        check_is_fitted(self, "labels_")
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _in_chunks(self, function: Callable[[Array], Array], X: Array) -> Array:
        step = max(1, 2**22 // (self._n_features_out if self._metric is None else len(self.labels_)))
        return np.concatenate([function(X[at : at + step]) for at in range(0, len(X), step)])

    def _members(self, normalised: bool = True) -> Array:
        """Each fitted point's weight in each cluster, or its share of the cluster's."""
        members = geometry.indicator(self.labels_, self._n_features_out) * self._shares[:, None]
        return np.asarray(members / members.sum(axis=0) if normalised else members)

    def _squared(self, X: Array) -> Array:
        if self.cluster_centers_ is not None:
            return geometry.squared(X, self.cluster_centers_)
        assert self._metric is not None
        return np.asarray(np.maximum(self._metric.to_fitted(X) ** 2 @ self._members() - self._spread, 0.0))

    def _predicted(self, X: Array) -> Array:
        if self._metric is None:
            costs = self._squared(X)
        elif self.tree_ is not None:
            return route(self.tree_, self._metric.to_fitted(X) * self._shares)
        else:
            costs = self._metric.to_fitted(X) @ self._members(normalised=False)
        return np.asarray(costs.argmin(axis=1))

    def _search(
        self, X: geometry.Points, distances: Array | None, rules: Rules, solver: Solver
    ) -> tuple[Array | None, ClusterTree | None]:
        if self.method == "binary" and distances is not None:
            tree = grow(PairwiseSplitter(distances, solver), len(X), rules.count)
            return leaf_labels(tree), tree
        if self.method == "binary":
            return minimise_inertia(X, rules, solver, one_hot=False)
        if rules.count in (1, len(X)):
            return np.arange(len(X)) % rules.count, None
        if distances is not None:
            return OneHotQubo(distances, X.weights, rules, solver).pairwise(), None
        return minimise_inertia(X, rules, solver, one_hot=True)[0], None

    def _check_parameters(self) -> None:
        for name in ("n_clusters", "min_cluster_size", "max_cluster_size"):
            value = getattr(self, name)
            whole = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
            if not whole and (value is not None or name == "n_clusters"):
                raise QdslError(f"{name} must be a positive integer, not {value!r}")
        for name, choices in (("method", ("one_hot", "binary")), ("objective", ("inertia", "pairwise"))):
            if getattr(self, name) not in choices:
                raise QdslError(f"{name} is {choices[0]!r} or {choices[1]!r}, not {getattr(self, name)!r}")
        if self.objective == "inertia" and self.metric not in ("euclidean", "sqeuclidean"):
            raise QdslError(
                f'objective="inertia" needs Euclidean geometry, and the metric is {self.metric!r}: '
                'use objective="pairwise"'
            )
        is_sampler = hasattr(self.sampler, "sample") and not isinstance(self.sampler, type)
        if self.sampler is not None and not is_sampler:
            raise QdslError(f"sampler must be an instance of a dimod sampler, not {self.sampler!r}")
        if self.solve_args is not None and not isinstance(self.solve_args, Mapping):
            raise QdslError(f"solve_args must be a dict of keywords for Model.solve, not {self.solve_args!r}")

    def _check_size(self, X: Array, rules: Rules) -> None:
        size, count = len(X), rules.count
        if geometry.largest(X) > _MAX_COORDINATE:
            raise QdslError("the squared distances would overflow float64: rescale X")
        if size * count > MAX_CELLS or count > MAX_CLUSTERS:
            raise SizeError(
                f"{size:,} points in {count:,} clusters pass the limit of {MAX_CLUSTERS:,} clusters or "
                f"{MAX_CELLS:,} points × clusters"
            )
        if self.objective == "pairwise" or rules.binding:
            terms = size * count * (size + count - 2) // 2 if self.method == "one_hot" else 0
            if size > MAX_DENSE_POINTS or (count < size and terms > DEFAULT_MAX_TERMS):
                raise SizeError(
                    f'objective="pairwise", links and size bounds put all {size:,} points in one QUBO, whose '
                    f"limits are {MAX_DENSE_POINTS:,} points and {DEFAULT_MAX_TERMS:,} terms (about "
                    'points² × clusters / 2): use fewer points, or objective="inertia" with no constraint'
                )


def _checked_weights(given: Data | None, X: Array) -> Array:
    if np.iscomplexobj(np.asarray(given)):
        raise QdslError("sample_weight must be real numbers, not complex")
    weights = np.asarray(1.0 if given is None else given, dtype=float)
    if weights.shape not in ((), (len(X),)):
        raise QdslError(f"sample_weight has shape {weights.shape}, and there are {len(X):,} points")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise QdslError("sample_weight must be finite and at least 0, and some weight must not be zero")
    return np.broadcast_to(weights, len(X))
