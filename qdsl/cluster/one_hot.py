"""The one-hot QUBO of Kumar et al. over every point and cluster, under the user's rules."""

from __future__ import annotations

import numpy as np

from qdsl import Binary, Const, Distance, Expr, OneHot
from qdsl.cluster.geometry import improves, indicator, largest
from qdsl.cluster.rules import Rules
from qdsl.cluster.solver import Solver
from qdsl.ir.arrays import Array

_ANNEAL = {"sweeps": 100, "num_reads": 1}
_DESCEND = {"sweeps": 0, "num_reads": 1}


class OneHotQubo:
    """Takes and gives labels of points; inside, a row is a must-link group."""

    def __init__(self, distances: Array, weights: Array, rules: Rules, solver: Solver) -> None:
        """Each distance has been multiplied by the ``weights`` of both its points."""
        self.rules, self.solver, self.weights = rules, solver, np.bincount(rules.group, weights)
        self.distances = rules.summed(distances).copy()
        self.inner = np.diagonal(self.distances) / 2
        np.fill_diagonal(self.distances, 0.0)
        self.q = Binary("q", shape=(len(self.distances), rules.count))

    def pairwise(self, **effort: int) -> Array | None:
        """Labels with a low sum of distances within clusters, or None if no sample obeys the rules."""
        found = self._solved(Distance(self.distances, self.q, "precomputed", normalize=True), None, effort)
        return None if found is None else np.asarray(found[self.rules.group])

    def reweight(self, labels: Array, cutoff: float = np.inf, patience: int = 10) -> tuple[Array, float]:
        """For squared distances: labels that obey the rules, and their inertia: infinite if none do."""
        current = self._filled(self.rules.of_groups(labels))
        cost = self._inertia(current) if self.rules.hold(current[self.rules.group]) else np.inf
        # Cheapest first. Only an anneal is trusted to find its way from labels that break a rule.
        steps = [(False, _DESCEND), (True, _DESCEND), (False, _ANNEAL)]
        while cost > 0:
            for single_move, effort in steps if cost < np.inf else steps[-1:]:
                found = self._solved(self._linearised(current, single_move), current, effort)
                if found is not None and improves(lower := self._inertia(found), cost):
                    break
            else:
                break
            current, cost, gain = found, lower, cost - lower
            if cost - patience * gain > cutoff:
                break
        return current[self.rules.group], cost

    def _sums(self, labels: Array) -> tuple[Array, Array, Array]:
        """Each group's distance to each cluster, each cluster's sum W over its pairs, and its size n."""
        member = indicator(labels, self.rules.count)
        to_cluster = self.distances @ member
        within = (member * to_cluster).sum(axis=0) / 2 + self.inner @ member
        return to_cluster, within, self.weights @ member

    def _inertia(self, labels: Array) -> float:
        _, within, sizes = self._sums(labels)
        return float((within / sizes).sum())

    def _linearised(self, labels: Array, single_move: bool) -> Expr:
        """Σ W/n to first order in n: exact while the sizes stay or, if asked, for any single move."""
        to_cluster, within, sizes = self._sums(labels)
        inner, weights = self.inner[:, None], self.weights[:, None]
        if single_move:
            sign = 1 - 2 * indicator(labels, self.rules.count)
            after = (within + sign * (to_cluster + inner)) / np.maximum(
                sizes + sign * weights, self.weights.min()
            )
            linear = sign * (after - within / sizes) - to_cluster / sizes
        else:
            linear = inner / sizes - weights * within / sizes**2
        q, scale = self.q, largest(self.distances) / sizes.min()
        H: Expr = (q * (self.distances @ q) * (0.5 / sizes / scale)).sum() + (q * (linear / scale)).sum()
        return H

    def _solved(self, objective: Expr, start: Array | None, effort: dict[str, int]) -> Array | None:
        H = sum(self.rules.constraints(self.q), objective + Const(OneHot(self.q)))
        bits = None if start is None else indicator(start, self.rules.count).astype(int)
        found = self.solver.solve(H.compile(), self.q, bits, **effort)
        return None if found is None else self._filled(found.argmax(axis=1))

    def _filled(self, labels: Array) -> Array:
        """An empty cluster takes the dearest group that has company, which raises neither objective."""
        labels = labels.copy()
        for empty in np.setdiff1d(np.arange(self.rules.count), labels):
            costs = self._sums(labels)[0][np.arange(len(labels)), labels]
            labels[np.where(np.bincount(labels)[labels] > 1, costs, -1.0).argmax()] = empty
        return labels
