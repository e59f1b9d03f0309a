"""Means, inertia and distances: the arithmetic that judges what the QUBOs propose."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from qdsl import typing
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array

ROUNDING = 1e-10  # the share of a cost below which a gain may be rounding
_ASYMMETRY = 1e-6  # of the largest distance: a matrix computed in float32 is no more symmetric
_NEGATIVE = 1e-9  # of the largest distance: cosine and its kin can round to just below 0


def improves(new: float, old: float) -> bool:
    """Lower by more than rounding, so that no search can cycle."""
    return new < old * (1 - ROUNDING)


def indicator(labels: Array, count: int) -> Array:
    return np.asarray(labels[:, None] == np.arange(count), dtype=float)


class Points:
    """Coordinates, a row each, with positive weights. A point of weight 2 counts as two in one place."""

    def __init__(self, at: Array, weights: Array) -> None:
        self.at, self.weights = at, weights

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, rows: Array) -> Points:
        return Points(self.at.take(rows, axis=0), self.weights[rows])


def means(points: Points, labels: Array) -> tuple[Array, Array]:
    """Each cluster's mean and weight. No cluster may be empty."""
    sizes, count = np.bincount(labels, points.weights), len(labels)
    members = np.zeros((len(sizes), count))
    members[labels, np.arange(count)] = points.weights
    return members @ points.at / sizes[:, None], sizes


def inertia(points: Points, labels: Array) -> float:
    offsets = means(points, labels)[0].take(labels, axis=0)
    offsets -= points.at
    return float(np.einsum("ij,ij->i", offsets, offsets) @ points.weights)


def squared(left: Array, right: Array) -> Array:
    return np.asarray(cdist(left, right, "sqeuclidean"))


def pair_sum(distances: Array, labels: Array, weights: Array) -> float:
    within = np.einsum("ij,ij,j->i", distances, labels[:, None] == labels, weights)
    return float(weights @ within / 2)


def largest(*arrays: Array) -> float:
    """What to divide by so that a QUBO does not depend on the data's units."""
    return float(max(max(array.max(initial=0.0), -array.min(initial=0.0)) for array in arrays)) or 1.0


class Metric:
    """A metric tied to the fitted points, from which two of SciPy's take their scales."""

    def __init__(self, metric: typing.Metric, points: Array) -> None:
        self.metric, self.precomputed = metric, isinstance(metric, str) and metric == "precomputed"
        self.points = None if self.precomputed else points.copy()

    def within(self, data: Array) -> Array:
        if not self.precomputed:
            found = np.asarray(squareform(self._measured(pdist, data)))
            if callable(self.metric):  # it need not be symmetric, and pdist reads only i < j
                found = (found + squareform(self._measured(pdist, data[::-1]))[::-1, ::-1]) / 2
            return found
        if data.shape[0] != data.shape[1]:
            raise QdslError(f"precomputed distances must be square, not of shape {data.shape}")
        tolerance = _ASYMMETRY * largest(data)
        if np.abs(self.to_fitted(data) - data.T).max() > tolerance:
            raise QdslError("precomputed distances must be symmetric: pass (D + D.T) / 2")
        if np.diagonal(data).max() > tolerance:
            raise QdslError("precomputed distances need a zero diagonal: are these similarities?")
        distances: Array = (data + data.T) / 2
        np.fill_diagonal(distances, 0.0)
        return distances

    def to_fitted(self, data: Array) -> Array:
        if callable(self.metric):
            back = self._measured(cdist, self.points, data).T
            return np.asarray((self._measured(cdist, data, self.points) + back) / 2)
        if not self.precomputed:
            return self._measured(cdist, data, self.points)
        if data.min() < 0:
            raise QdslError("Negative values in data: precomputed distances must be at least 0")
        return data

    def _measured(self, measure: Any, *points: Any) -> Array:
        try:
            distances: Array = measure(*points, self.metric, **(self._scales() if len(points) > 1 else {}))
        except (ValueError, TypeError) as error:
            raise QdslError(f"cannot use the metric {self.metric!r}: {error}") from error
        if not np.isfinite(distances).all():
            raise QdslError(f"the metric {self.metric!r} gives NaN or infinity between some of the points")
        if distances.min(initial=0.0) < -_NEGATIVE * largest(distances):
            raise QdslError(f"the metric {self.metric!r} gives negative distances")
        return np.asarray(np.maximum(distances, 0.0, out=distances))

    def _scales(self) -> dict[str, Array]:
        assert self.points is not None
        name = self.metric.lower() if isinstance(self.metric, str) else getattr(self.metric, "__name__", "")
        if name in ("seuclidean", "se", "s"):
            return {"V": self.points.var(axis=0, ddof=1)}
        if name in ("mahalanobis", "mahal", "mah"):
            return {"VI": np.linalg.inv(np.atleast_2d(np.cov(self.points.T)))}
        return {}
