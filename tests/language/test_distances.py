"""Metrics that are not symmetric, small integer types, and more points than a QUBO can hold."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from qdsl import Binary, Const, Distance, OneHot, SizeError, Spin
from qdsl.cluster import QuboClustering

POINTS = np.array([[0.0], [1.0], [4.0], [9.0]])


def uphill(a, b):
    return max(b[0] - a[0], 0) ** 2 + 0.1 * abs(b[0] - a[0])


@pytest.mark.parametrize("normalize", [False, True])
def test_both_directions_count_in_any_order_of_the_rows(normalize):
    s, full = Spin("s", 4), cdist(POINTS, POINTS, uphill)
    expected = np.triu(full + full.T) / 2 / (full.max() if normalize else 1)
    for order in map(list, itertools.permutations(range(4))):
        found = Distance(POINTS[order], s[order], uphill, normalize).compile().to_arrays("SPIN")[1]
        np.testing.assert_allclose(found.toarray(), expected)


def test_clustering_does_not_depend_on_the_order_of_the_rows():
    for points in (POINTS, POINTS[::-1]):
        fitted = QuboClustering(2, objective="pairwise", metric=uphill, random_state=0).fit(points)
        assert fitted.objective_ == pytest.approx(1 / 2 + 0.1 + 25 / 2 + 0.5)
        assert fitted.predict([[3.0]])[0] == fitted.labels_[points[:, 0] == 0][0]


def test_sizes_of_a_small_integer_type():
    points = np.repeat([[0.0], [5.0], [9.0]], 40, axis=0)
    fitted = QuboClustering(np.uint8(3), max_cluster_size=np.uint8(100), random_state=0).fit(points)
    assert np.bincount(fitted.predict(points)).tolist() == [40, 40, 40]


@pytest.mark.parametrize(("count", "options"), [(20_000, {}), (5_000, {"max_terms": 1_000_000})])
def test_too_many_points_are_refused_before_they_are_measured(count, options):
    q, points = Binary("q", (count, 3)), np.random.default_rng(0).random((count, 2))
    tracemalloc.start()
    try:
        H = Distance(points, q) + Const(OneHot(q))
        assert f"{count}x{count}" in repr(H)
        with pytest.raises(SizeError, match=f"Distance over {count:,} points"):
            H.compile(**options)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_many_points_are_copied_at_once_and_measured_later():
    points = np.arange(2100.0)[:, None]
    H = Distance(points, Spin("s", 2100), normalize=True)
    points[:] = 0
    np.testing.assert_allclose(H.compile().to_arrays("SPIN")[1][[0]].toarray()[0], np.arange(2100) / 2099)
