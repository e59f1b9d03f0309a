"""The least difference in the objective that rounding must not hide."""

import numpy as np
import pytest

from qdsl import Abs, Binary, Huber, Integer, Max, Real, ReLU
from qdsl.extraction.extract import extract
from qdsl.weights.rounding import resolution

n, r, c = Integer("n", -3, 4), Real("r", 0.0001, 3.0001, steps=3), 0.50001


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    ("H", "values"),
    [
        ((n - c) ** 2, lambda n: (n - c) ** 2),
        ((r - 1.5) ** 2, lambda n: (n.clip(0, 3) + 0.0001 - 1.5) ** 2),
        (Abs(n - c), lambda n: abs(n - c)),
        (ReLU(n, threshold=0.99999), lambda n: np.maximum(0, n - 0.99999)),
        (Max(n, 0.99999), lambda n: np.maximum(n, 0.99999)),
        (Huber(n - c, 9), lambda n: (n - c) ** 2 / 2),
        ((ReLU(n, height=-c) + 0) ** 2, lambda n: (np.maximum(0, n) - c) ** 2),
    ],
)
def test_constants_inside_atoms_count(H, values, scale):
    least = np.diff(np.unique(scale * values(np.arange(-3.0, 5)))).min()
    assert least / 1e7 < resolution(extract(scale * H)) <= least


def test_whole_constants_leave_it_as_it_is():
    assert resolution(extract((n - 100) ** 2 + Abs(n - 2))) == 0.5


def test_a_near_tie_inside_a_square_is_not_called_exact():
    a, b = Binary("a"), Binary("b")
    heavy = ((a - 0.500000001) ** 2 + 1e9 * (a - b) ** 2).compile()
    energies = heavy.to_bqm().energies([{"a": 0, "b": 0}, {"a": 1, "b": 1}])
    assert energies[0] - energies[1] != pytest.approx(2e-9, rel=0.4) and not heavy.guarantee.exact
