"""qdsl.testing's own reading of "holds", and that `check` catches a model that reads it otherwise."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from qdsl import Abs, Binary, Const, Huber, Integer, Real, ReLU
from qdsl.language.graph import postorder
from qdsl.testing import check, exact

T = 1_700_000_000
a, b, c, x = Binary("a"), Binary("b"), Binary("c"), Binary("x", shape=3)
n, t, r = Integer("n", 0, 7), Integer("t", T, T + 7), Real("r", -0.3, 0.4, steps=7)
w = np.sqrt([2, 3, 5]) * [1e3, 1, -1e3]
YES, NO, EITHER = (True, True), (False, False), (False, True)


@pytest.mark.parametrize(
    ("number", "meant"),
    [
        (0.1 + 0.2, "3/10"),
        (1e12 + 0.01, "1000000000000.01"),
        (3e-170, "3e-170"),
        (2.0**53 - 1, 2**53 - 1),
        (1 / 3, "1/3"),
        (1e7 + 1 / 7, "70000001/7"),
        (0.333333333, "1/3"),
        (-0.6666666667, "-2/3"),
        (0.33333333, "0.33333333"),
        (1.000000001, "1.000000001"),
        (1e-9, "1e-9"),
    ],
)
def test_a_float_is_read_as_what_was_typed(number, meant):
    assert exact.read(number).value == Fraction(meant)
    assert not exact.read(number).rough


@pytest.mark.parametrize(
    ("condition", "point", "verdict"),
    [
        (0.1 * n <= 1e9 * a, {"n": 1, "a": 0}, NO),
        (math.pi * 1e-9 * n <= 1e12 * a, {"n": 1, "a": 0}, NO),
        (t + 0.5 <= T + 6, {"t": T + 6}, NO),
        (t + 0.5 <= T + 6, {"t": T + 5}, YES),
        (600000000.25 * a + 400000000.25 * b <= 1e9, {"a": 1, "b": 1}, NO),
        (0.1 * a + 0.2 * b + 0.7 * c == 0.3, {"a": 1, "b": 1, "c": 0}, YES),
        (0.1 * a + 0.2 * b < 0.3, {"a": 1, "b": 1}, NO),
        (0.1 * a + 0.2 * b != 0.3, {"a": 1, "b": 1}, NO),
        (1e-170 * a + 1e-170 * b <= 1e-170, {"a": 1, "b": 1}, NO),
        (0.3333333333 * x.sum() == 1, {"x": [1, 1, 1]}, YES),
        (x @ w == w[0] + w[1] + w[2], {"x": [1, 1, 1]}, YES),
        (x @ w == w.sum() + 1e-10, {"x": [1, 1, 1]}, NO),
        (x @ w == w.sum() + 5e-12, {"x": [1, 1, 1]}, EITHER),
        (sparse.csr_array([[0.1, 0.2, 0], [0, 0, 1]]) @ x == [0.3, 0], {"x": [1, 1, 0]}, YES),
        (r == 0.1, {"r": -0.3 + 4 * 0.1}, YES),
        ((t - T - 3) ** 4 <= 0.999, {"t": T + 4}, NO),
        (ReLU(0.1 * a + 0.2 * b - 0.3) > 0, {"a": 1, "b": 1}, NO),
        (Huber(0.1 * n, 0.3) + Abs(r) == 0.465, {"n": 7, "r": -0.3}, YES),
    ],
)
def test_what_holds(condition, point, verdict):
    const = Const(condition)
    known = exact.evaluate(postorder(const), lambda each: np.array(point[each.name], float, ndmin=1))
    assert exact.holds(const, known[const.residual]) == verdict


@pytest.mark.parametrize(
    ("written", "compiled"),
    [
        (0.1 * n <= 1e9 * a, n + a <= 8),
        (t + 0.5 <= T + 6, t <= T + 6),
        (1e-12 * a + 1e-12 * b <= 1e-12, a + b <= 2),
        (0.1 * a + 0.2 * b <= 0.3, a + b <= 1),
    ],
)
def test_check_catches_another_reading_of_a_condition(written, compiled):
    objective = a + b + n + (t - T)
    with pytest.raises(AssertionError, match="judges feasibility differently"):
        check(objective + Const(written), (objective + Const(compiled)).compile())
