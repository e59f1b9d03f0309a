"""SciPy's solver must find the MILP to be the problem at every point, and its relaxation the textbook's."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from qdsl import Abs, Binary, Const, Huber, Integer, Max, Min, Piecewise, Real, ReLU, SizeError, Spin
from qdsl.errors import term_limit
from qdsl.reductions.fixing import fix
from qdsl.targets.milp import Milp, Status, optimise

T = 1_700_000_000
a, s, n, r, far = (
    Binary("a"),
    Spin("s"),
    Integer("n", -2, 2),
    Real("r", 0, 0.6, steps=2),
    Integer("t", T, T + 2),
)
GRIDS = {"a": [0, 1], "s": [-1, 1], "n": range(-2, 3), "r": [0, 0.3, 0.6], "t": range(T, T + 3)}


# The variables, H, and its value in plain Python, or None where a condition fails.
CASES = [
    ("ans", a * n * s - 2 * a * s, lambda a, n, s: a * n * s - 2 * a * s),
    ("nr", n * n * r - n**3, lambda n, r: n * n * r - n**3),
    ("an", 2 * ReLU(n - a) - Abs(n + a), lambda a, n: 2 * max(n - a, 0) - abs(n + a)),
    ("ns", Huber(n + s, 1), lambda n, s: (n + s) ** 2 / 2 if abs(n + s) <= 1 else abs(n + s) - 0.5),
    ("ns", Piecewise(n, [-2, 0, 2], [1, 3, 0]) * s, lambda n, s: np.interp(n, [-2, 0, 2], [1, 3, 0]) * s),
    (
        "ans",
        n + Const(n * s != a) + Const(Max(n, s) < 2),
        lambda a, n, s: n if a != n * s and n < 2 else None,
    ),
    ("nr", r + Const(n * r >= 0.6), lambda n, r: r if n * r >= 0.6 else None),
    (
        "nt",
        (far - T - 1) ** 2 * n + Const(far - n <= T + 2),
        lambda n, t: (t - T - 1) ** 2 * n if t - n <= T + 2 else None,
    ),
    ("an", Max(n, 2 * a) - Min(n, a) - 3 * n * a, lambda a, n: max(n, 2 * a) - min(n, a) - 3 * n * a),
    ("nr", Abs(Abs(n) - 2**0.5 * r - 1), lambda n, r: abs(abs(n) - 2**0.5 * r - 1)),
    ("nr", ReLU(1 - Abs(n - r)) * (n + 2), lambda n, r: max(1 - abs(n - r), 0) * (n + 2)),
    ("ns", Abs(n) * ReLU(n + s) - ReLU(n) ** 2, lambda n, s: abs(n) * max(n + s, 0) - max(n, 0) ** 2),
    ("nr", (n - 5 * r) ** 2 - (n + r) ** 2 + n * n, lambda n, r: (n - 5 * r) ** 2 - (n + r) ** 2 + n * n),
    ("an", -Abs(n) + Const(Abs(n - a) <= 1), lambda a, n: -abs(n) if abs(n - a) <= 1 else None),
    ("an", Abs(n) + Const(Abs(n - a) == 2), lambda a, n: abs(n) if abs(n - a) == 2 else None),
    ("an", a * n + Const(ReLU(n) + a * n >= 2), lambda a, n: a * n if max(n, 0) + a * n >= 2 else None),
]


def milp_of(H, named=False):
    compiled = H.compile()._compiled
    return Milp.of(compiled.centred, compiled.program.labels if named else None)


def least(form, lower, upper):
    rows = LinearConstraint(form.matrix, form.row_lower, form.row_upper)
    found = milp(form.cost, constraints=rows, bounds=(lower, upper), integrality=form.integer)
    return None if found.fun is None else found.fun + form.offset


@pytest.mark.parametrize(("names", "H", "truth"), CASES, ids=range(len(CASES)))
def test_the_variables_alone_decide_the_objective_and_feasibility(names, H, truth):
    form = milp_of(H, named=True)
    assert (len(form.row_names), len(set(form.column_names))) == form.matrix.shape
    lower, upper, own = form.lower.copy(), form.upper.copy(), list(map(form.column_names.index, names))
    assert np.isfinite([lower, upper]).all()
    for point in itertools.product(*(enumerate(GRIDS[name]) for name in names)):
        index, values = zip(*point, strict=True)
        lower[own] = upper[own] = index
        assert least(form, lower, upper) == pytest.approx(truth(*values), abs=1e-6)


@pytest.mark.parametrize(
    ("H", "rows", "columns", "binaries"),
    [
        (ReLU(n - a), 1, 1, 0),
        (Max(n, s) - Min(n, a), 4, 2, 0),
        (n + Const(Abs(n - a) <= 1), 3, 1, 0),
        (-ReLU(n - a), 3, 3, 1),
        (a * Binary("b"), 1, 1, 0),
        (-a * Binary("b"), 2, 1, 0),
    ],
)
def test_only_the_sides_that_something_pushes_against_are_written(H, rows, columns, binaries):
    form = milp_of(H)
    own = len(form.numbers)
    assert (*form.matrix.shape, form.integer[own:].sum()) == (rows, own + columns, binaries)
    assert not form.row_names and not form.column_names


@pytest.mark.parametrize(
    ("H", "optimum"),
    [(n * n - n, 0), ((2 * n + 2 * a - 1) ** 2, 1), (Piecewise(n, [-2, 0, 1, 2], [1, 3, -1, 0]), -1)],
)
def test_a_curve_of_one_argument_relaxes_to_its_convex_hull(H, optimum):
    assert optimise(milp_of(H), relaxed=True).bound == pytest.approx(optimum)


@pytest.mark.parametrize(("price", "unit"), [(1, 1), (1e-12, 1e12), (1e12, 1e-12)])
def test_duals_are_in_the_conditions_own_units(price, unit):
    x = Binary("x", shape=3)
    H = price * (x @ [3, 4, 9] + 1) + Const(x[2] <= x[0]) + Const(unit * (x @ [2, 2, 2]) >= unit * 3)
    form = milp_of(H)
    relaxed, whole = optimise(form, relaxed=True), optimise(form)
    assert relaxed.x == pytest.approx([1, 0.5, 0])
    assert (relaxed.bound / price, whole.bound / price) == pytest.approx((6, 8))
    assert relaxed.duals[np.argsort(form.condition)] * unit / price == pytest.approx([0, -2])
    assert optimise(replace(form, upper=np.array([1.0, 0, 0]))).status is Status.INFEASIBLE


def test_a_fixed_variable_has_no_column():
    x = Binary("x", shape=3)
    problem = (x[0] * x[1] - x[2] + Const(x[0] + x[1] >= 1)).compile()._compiled.centred
    form = Milp.of(fix(problem, np.array([1, 2]), np.ones(2)).problem)
    assert form.numbers.tolist() == [3]
    assert optimise(form).bound == 0
    assert optimise(Milp.of(fix(problem, np.arange(1, 4), np.zeros(3)).problem)).status is Status.INFEASIBLE


def test_too_many_products_are_refused():
    x = Binary("x", shape=600)
    problem = (x @ np.ones((600, 600)) @ x).compile()._compiled.centred
    with term_limit(1000), pytest.raises(SizeError, match="linearising"):
        Milp.of(problem)
