"""The CQM's linearisation also gives a MILP, which HiGHS must find to be the problem at every point."""

import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from qdsl import Abs, Binary, Const, Huber, Integer, Max, Piecewise, Real, ReLU, Spin
from qdsl.targets.base import Target
from qdsl.targets.linearisation import Linearisation

T = 1_700_000_000
a, s, n, r, far = (
    Binary("a"),
    Spin("s"),
    Integer("n", -2, 2),
    Real("r", 0, 0.6, steps=2),
    Integer("t", T, T + 2),
)
GRIDS = {"a": [0, 1], "s": [-1, 1], "n": range(-2, 3), "r": [0, 0.3, 0.6], "t": range(T, T + 3)}


class Milp(Target):
    def _write(self, compiled):
        symbols = compiled.centred.symbols
        counted = {symbol: f"k{symbol}" for symbol in np.flatnonzero(symbols.is_number).tolist()}
        form = Linearisation(compiled, 1, counted, np.zeros(len(symbols)))
        objective, size = form.finish(), len(form.symbols)
        assert all(rows.degree == 1 for rows in [objective, *(each.rows for each in form.constraints)])
        limits = {"==": (0, 0), "<=": (-np.inf, 0), ">=": (0, np.inf)}
        rows = [LinearConstraint(each.rows.matrix(size), *limits[each.relation]) for each in form.constraints]
        return objective.matrix(size).toarray()[0], rows, form.symbols, list(counted)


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
]


@pytest.mark.parametrize(("names", "H", "truth"), CASES, ids=range(len(CASES)))
def test_the_variables_alone_decide_the_objective_and_feasibility(names, H, truth):
    cost, rows, symbols, own = Milp().write(H.compile()._compiled)
    lower, upper = symbols.lower.copy(), symbols.upper.copy()
    for point in itertools.product(*(enumerate(GRIDS[name]) for name in names)):
        index, values = zip(*point, strict=True)
        lower[own] = upper[own] = index
        for sign in (1, -1):
            found = milp(sign * cost, constraints=rows, bounds=(lower, upper), integrality=1)
            expected = truth(*values)
            assert (
                found.fun is None
                if expected is None
                else sign * found.fun == pytest.approx(expected, abs=1e-6)
            )
