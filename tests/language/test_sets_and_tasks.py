"""Runs of values, bins and tasks, against loops over the numbers."""

import itertools

import numpy as np
import pytest

from qdsl import Const, Indicator, Integer, NoOverlap, QdslError
from qdsl.testing import check


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "values", [[0, 5, 6, 7, 8, 9], [2, 3, 4], [-1, 0, 1, 2.5, 7, 8], [0, 1, 4, 5, 8, 9, 10]]
)
def test_runs_of_values(values, invert):
    u = Integer("u", 0, 9)
    member, expected = np.isin(u, values, invert=invert), np.isin(range(10), values, invert=invert)
    model = (Const(member) + 0 * u).compile()
    assert [model.decode({u: each})[0].feasible for each in range(10)] == expected.tolist()
    assert [model.decode({u: each})[0][Indicator(member)] for each in range(10)] == expected.tolist()
    assert check(Const(member) + (u - 3.3) ** 2).ground_states == [
        {"u": min(np.flatnonzero(expected), key=lambda v: abs(v - 3.3))}
    ]


def test_a_run_costs_what_its_ends_do():
    u = Integer("u", 0, 20)
    listed, ends = np.isin(u, [0, *range(5, 21)]), (u == 0) | (u >= 5)
    assert Const(listed).compile().num_variables == Const(ends).compile().num_variables


def test_bincount():
    site, weights = Integer("site", 0, 2, 3, "one_hot"), [5, 7, 11]
    model = site.sum().compile()
    for point in itertools.product(range(3), repeat=3):
        solution = model.decode({site: point})[0]
        for each in (None, weights):
            assert np.array_equal(solution[np.bincount(site, each, 3)], np.bincount(point, each, 3))
        assert np.array_equal(solution[np.bincount([1, 1, 0], site, 3)], np.bincount([1, 1, 0], point, 3))
    assert np.bincount(site, weights, 3).max().compile().solve(seed=0).best.objective == 11
    with pytest.raises(QdslError, match="runs from 0 to 2"):
        np.bincount(site, minlength=2).sum().compile()


def test_tasks_do_not_overlap():
    start, durations = Integer("start", 0, 3, index=["a", "b", "c"]), {"c": 1, "a": 2, "b": 1}
    model = Const(NoOverlap(start, pytest.importorskip("pandas").Series(durations))).compile()
    for point in itertools.product(range(4), repeat=3):
        busy = [
            hour
            for name, first in zip("abc", point, strict=True)
            for hour in range(first, first + durations[name])
        ]
        assert model.decode({start: point})[0].feasible == (len(set(busy)) == len(busy))
