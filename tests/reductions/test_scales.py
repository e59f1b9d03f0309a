"""Models whose data are far from 1: big-M rows, timestamps, money, and powers far from the origin."""

import copy
import itertools
import warnings

import dimod
import numpy as np
import pytest
from brute import energies, patterns

import qdsl
from qdsl import Abs, Binary, Const, Integer, Max, Placeholder, QdslError, QdslWarning, Real, ReLU
from qdsl.testing import check

T = 1_700_000_000
a, b, c, u = map(Binary, "abcu")
s, t = Integer("s", T, T + 7), Integer("t", T, T + 7)
n, g = Integer("n", 0, 7), Real("g", 0, 0.2, steps=4)
r, y = Real("r", 1000, 1001.5, steps=15), Integer("y", 2020, 2027)
x = Binary("x", shape=3)


def ground(model):
    """The least energy, and the distinct solutions that have it, from the exported arrays alone."""
    samples = patterns(model.num_variables)
    found = energies(model, samples)
    return found.min(), model.decode(samples[found <= found.min() + 1e-9])


@pytest.mark.parametrize(
    ("H", "least", "where"),
    [
        *((-n + 50 * u + Const(0.1 * n <= M * u), 0, {n: 0, u: 0}) for M in (1e6, 1e9, 1e12, 1e18)),
        (-n + 5 * u + Const(0.1 * n <= 1e9 * u), -2, {n: 7, u: 1}),
        (-n - 50 * u + Const(0.1 * n <= 0.3 + 1e12 * (1 - u)), -53, {n: 3, u: 1}),
        (-g + u + Const(g <= 1e9 * u), 0, {g: 0, u: 0}),
        (-(t - T) + Const(t + 0.5 <= T + 6), -5, {t: T + 5}),
        (-t + Const(t + 0.5 <= T + 6), -T - 5, {t: T + 5}),
        (-(t - T) + Const(t < T + 6), -5, {t: T + 5}),
        (-(t - T) + Const(0.001 * t <= 0.001 * (T + 4)), -4, {t: T + 4}),
        ((t - T) + Const(t - s >= 2.5), 3, {t: T + 3, s: T}),
        (-(2 * a + 2 * b + c) + Const(600000000.25 * a + 400000000.25 * b + 0.25 * c <= 1e9), -3, {c: 1}),
        (-a - b - c + Const(0.1 * a + 0.2 * b + 0.7 * c == 0.3), -2, {a: 1, b: 1, c: 0}),
        (-a - b + Const(0.1 * a + 0.2 * b <= 0.3), -2, {a: 1, b: 1}),
        (-a - b + Const(0.1 * a + 0.2 * b < 0.3), -1, {}),
        ((r - 1000.7) ** 6, 0, {r: 1000.7}),
        ((y - 2023) ** 6 - (y - 2023) ** 5 + y / 10, 202.3, {y: 2023}),
        ((t - T - 3) ** 4, 0, {t: T + 3}),
        ((s - t - 3) * (s - t - 3), 0, {s - t: 3}),
        ((s - T - 3) * (t - T - 4), -16, {s: T + 7, t: T}),
        (ReLU(t - T - 2) - 0.5 * (t - T), -1, {t: T + 2}),
        (Abs(t - T - 3.0) + Max(s, t) - T, 3, {}),
        (-x.sum() + Const(x[:2] @ np.float32([0.1, 0.1]) <= 0.2), -3, {}),
        (-x.sum() + Const((0.3333333333 * x).sum() == 1), -3, {}),
        (-x.sum() + Const((0.6666666667 * x).sum() <= 2), -3, {}),
        (-x.sum() + Const(1.33333333333333 * x[:2].sum() < 2.66666666666667), -2, {}),
        (-x.sum() + Const(x @ [0.666666667, 0.142857143, 0.111111111] == 0.92063492), -3, {}),
        (-a - b + Const(a + np.cos(np.pi / 2) * b <= 1), -2, {a: 1, b: 1}),
    ],
    ids=lambda value: str(value)[:40] if isinstance(value, qdsl.Expr) else "",
)
def test_the_ground_states_are_the_optima(H, least, where):
    found = check(H)
    assert found.model.guarantee.exact
    assert found.ground_energy == pytest.approx(least, abs=1e-6, rel=1e-15)
    assert found.optimum == pytest.approx(least, abs=1e-9, rel=1e-15)
    for state in found.ground_states:
        solution = found.model.decode(found.model.encode(state))[0]
        assert solution.feasible
        assert solution.objective == pytest.approx(least, abs=1e-9, rel=1e-15)
        for expression, value in where.items():
            assert solution[expression] == pytest.approx(value, abs=1e-9, rel=0)
    best = found.model.solve(seed=0, num_reads=8).best
    assert best.feasible
    assert best.objective == pytest.approx(least, abs=1e-9, rel=1e-15)


@pytest.mark.parametrize("M", [1e3, 1e9, 1e18])
def test_a_large_term_that_is_switched_off_widens_nothing(M):
    condition = 0.1 * n <= M * u
    model = (-n + Const(condition)).compile()
    for count, used in itertools.product(range(8), range(2)):
        solution = model.decode(model.encode({"n": count, "u": used}))[0]
        assert solution.feasible == bool(solution[condition]) == (count == 0 or used == 1)


def test_the_objective_is_evaluated_as_it_was_written():
    H = (s - T - 3) * (t - T - 4) + (s - t - 3) * (s - t - 3)
    model = H.compile()
    for i, j in itertools.product(range(8), repeat=2):
        solution = model.decode(model.encode({"s": T + i, "t": T + j}))[0]
        assert solution.objective == solution[H] == solution.energy == (i - 3) * (j - 4) + (i - j - 3) ** 2


def test_float32_in_an_objective_keeps_its_own_value():
    cost = np.float32([0.1, 0.2, 0.3])
    assert (x @ cost).compile().to_arrays()[0].tolist() == cost.astype(float).tolist()


@pytest.mark.parametrize("k", [1e-170, 1e200])
@pytest.mark.parametrize("relation", ["__le__", "__eq__"])
def test_a_scale_whose_square_float64_cannot_hold_is_refused(k, relation):
    with pytest.raises(QdslError, match=r"on the scale of 1e.*rescale"):
        (-a - 2 * b + Const(getattr(k * a + k * b, relation)(k))).compile()


@pytest.mark.parametrize("k", [1e-100, 1e-12, 1e12, 1e100])
@pytest.mark.parametrize("relation", ["__le__", "__eq__"])
def test_a_condition_means_the_same_at_every_scale(k, relation):
    model = (-a - 2 * b + Const(getattr(k * a + k * b, relation)(k))).compile()
    least, solutions = ground(model)
    assert model.guarantee.exact
    assert least == pytest.approx(-2)
    assert {(each[a], each[b]) for each in solutions} == {(0, 1)}


def test_rounding_that_could_change_a_ground_state_is_not_called_exact():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QdslWarning)
        guarantee = (0.25 * a + 1e17).compile().guarantee
    assert 1e17 + 0.25 == 1e17
    assert not guarantee.exact
    assert guarantee.error >= 0.25
    assert "float64" in str(guarantee)


def test_a_constraint_on_a_network_keeps_its_terms():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=shape) for shape in ((12, 4), (8, 12), (8,))]

    def network(inputs, relu):
        return layers[2] @ relu(layers[1] @ relu(layers[0] @ inputs))

    inputs = Real("v", -1, 1, shape=4, bits=5)
    limit = network(np.zeros(4), lambda m: np.maximum(m, 0)) - 3
    with pytest.warns(QdslWarning) as caught:
        model = Const(network(inputs, ReLU) <= limit, "low").compile()
    assert any("'low'" in str(each.message) and "only to within" in str(each.message) for each in caught)
    assert not model.guarantee.proven
    high = model.decode(model.encode({"v": np.full(4, 1 / 31)}))[0]
    assert not high.feasible
    assert high.energy > 0


@pytest.mark.parametrize("bits", [12, 24, 40])
def test_numbers_finer_than_a_slack_keep_their_constraint(bits):
    v = Real("v", 0, 1, shape=2, bits=bits)
    with pytest.warns(QdslWarning, match="only to within 0.0"):
        model = Const(np.pi * v[0] + np.e * v[1] <= 3, "cap").compile()
    for corner in itertools.product([0, 1], repeat=2):
        energy = model.to_bqm().energy(model.encode({"v": corner}))
        assert (energy > 1e-3) == (np.dot(corner, [np.pi, np.e]) > 3)


def test_a_cqm_limit_far_from_zero_is_not_forgiven_by_dimod():
    cqm = (-t + Const(t + 0.5 <= T + 6)).compile().to_cqm()
    assert [cqm.check_feasible({"t": T + k}) for k in range(8)] == [True] * 6 + [False] * 2


class TestAModelFarFromZero:
    """Whatever is done with it next works on the variables as they were declared."""

    H = (s - T - 3) * (t - T - 4) + Const(t - s >= -5.5, "gap")
    values = {(i, j): (i - 3) * (j - 4) for i in range(8) for j in range(8) if j - i >= -5.5}  # noqa: RUF012

    def expect(self, model, values):
        least, solutions = ground(model)
        assert model.guarantee.exact
        assert least == min(values.values())
        optima = {at for at, value in values.items() if value == least}
        assert {(each[s] - T, each[t] - T) for each in solutions} == optima

    def test_a_copy_or_a_file(self, tmp_path):
        model = self.H.compile()
        model.save(tmp_path / "model.qdsl")
        for same in (model, copy.deepcopy(model), qdsl.load(tmp_path / "model.qdsl")):
            self.expect(same, self.values)

    def test_fix(self):
        fixed = self.H.compile().fix({"s": T + 7})
        self.expect(fixed, {at: value for at, value in self.values.items() if at[0] == 7})

    def test_bind(self):
        start = Placeholder("start", lower=T, upper=T + 7)
        H = (s - start) * (t - T - 4) + Const(t - s >= -5.5)
        self.expect(H.compile().bind(start=T + 3), self.values)

    def test_a_placeholder_in_a_product_of_sums_needs_no_bounds(self):
        H = (s - Placeholder("start")) * (t - T - 4) + Const(t - s >= -5.5)
        self.expect(H.compile().bind(start=T + 3), self.values)

    def test_cqm(self):
        model = self.H.compile()
        cqm = model.to_cqm()
        solved = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda row: row.is_feasible)
        found = {(row.sample["s"] - T, row.sample["t"] - T): row.energy for row in solved.data()}
        assert found == self.values

    def test_pyqubo(self):
        pytest.importorskip("pyqubo")
        model = self.H.compile()
        assert dimod.ExactSolver().sample(model.to_pyqubo().to_bqm()).first.energy == -9
