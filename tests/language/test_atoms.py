"""Each atom and encoding against a definition written here, and against brute force."""

import numpy as np
import pytest
import sympy
from brute import energies, ground_states, least_energies, patterns
from scipy.spatial.distance import cdist

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Function,
    Huber,
    Integer,
    Max,
    Min,
    Piecewise,
    PiecewiseLinear,
    QdslError,
    QLoss,
    ReLU,
    Spin,
)
from qdsl.testing import check

n, GRID = Integer("n", -3, 4), np.arange(-3, 5)
u = sympy.Symbol("u")


class DeadZone(PiecewiseLinear):
    def __init__(self, m, width, **options):
        super().__init__(m, breakpoints=[-width, width], slopes=[-1, 0, 1], **options)


ATOMS = {
    "relu": (ReLU, lambda m: max(0, m)),
    "sloped": (lambda m: ReLU(m, 2.5, 0.5), lambda m: 2.5 * max(0, m - 0.5)),
    "falling": (lambda m: ReLU(m, -2), lambda m: -2 * max(0, m)),
    "abs": (Abs, abs),
    "max": (lambda m: Max(m, 1 - m), lambda m: max(m, 1 - m)),
    "min": (lambda m: Min(m, 2, 3 - m), lambda m: min(m, 2, 3 - m)),
    "piecewise": (
        lambda m: Piecewise(m, [-2, 0, 1, 3], [0, 2, -1, 1]),
        lambda m: np.interp(m, [-3, 0, 1, 4], [-1, 2, -1, 2]),
    ),
    "line": (lambda m: Piecewise(m, [0, 2], [1, 2]), lambda m: 1 + m / 2),
    "huber": (lambda m: Huber(m, 2), lambda m: m**2 / 2 if abs(m) <= 2 else 2 * (abs(m) - 1)),
    "qloss": (lambda m: QLoss(m, -1), lambda m: min(4, max(0, 1 - m) ** 2)),
    "own": (lambda m: DeadZone(m, 1), lambda m: max(0, abs(m) - 1)),
}


@pytest.mark.parametrize(("atom", "reference"), ATOMS.values(), ids=ATOMS)
@pytest.mark.parametrize("factor", [1.5, -2])
def test_the_least_energy_is_the_function(atom, reference, factor):
    """``check`` ties the QUBO to the objective, and the rest ties the objective to the reference."""
    H, expected = factor * atom(n), [factor * reference(each) for each in GRID]
    model = check(H).model
    assert model.guarantee.exact
    assert [model.decode(model.encode({n: each}))[0].objective for each in GRID] == pytest.approx(expected)
    assert [float(H.to_sympy().subs("n", each)) for each in GRID] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["relu", "abs", "max", "huber", "qloss"])
def test_an_atom_in_a_condition_and_times_a_spin(name):
    atom, reference = ATOMS[name]
    small = Integer("n", -2, 2)
    allowed = [each for each in range(-2, 3) if reference(each) <= 1.5]
    assert check(small + Const(atom(small) <= 1.5)).ground_states == [{"n": min(allowed)}]
    assert check(Spin("s") * atom(small)).ground_energy == pytest.approx(-max(map(reference, range(-2, 3))))


def test_parameters_broadcast():
    v = Integer("v", -2, 2, shape=2)
    H = ReLU(v, slope=[1, 3], threshold=[[0], [1]]).sum() + Huber(v, [1, 2]).sum() - v @ [3.25, 4.5]
    grid = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
    size, delta = np.abs(grid), np.array([1, 2])
    values = [1, 3] * (np.maximum(0, grid) + np.maximum(0, grid - 1)) - [3.25, 4.5] * grid
    values += np.where(size <= delta, size**2 / 2, delta * (size - delta / 2))
    assert check(H).ground_energy == pytest.approx(values.sum(axis=1).min())


@pytest.mark.parametrize(
    "f", [np.exp, sympy.exp(u), lambda m: 2.718281828459045**m], ids=["ufunc", "sympy", "lambda"]
)
def test_a_function_keeps_its_tolerance(f):
    model = Function(n / 4, f, 0.05, bits=3).compile()
    assert model.decode(model.encode({n: 4}))[0][Function(n / 4, f, 0.05)] == pytest.approx(np.e)
    model = check(-Function(n / 4, f, 0.05)).model
    assert (
        np.abs(least_energies(model, n, GRID) + np.exp(GRID / 4)).max()
        <= model.guarantee.error + 1e-9
        < 0.0501
    )


def test_a_reduction_is_one_part_of_the_model():
    v = Integer("v", 0, 2, shape=3)
    found = check(v.max() + Const(v.sum() == 4))
    assert found.optimum == 2 and {term.origin for term in found.model.terms()} == {
        "max(v)",
        "v[0] + v[1] + v[2] == 4",
    }


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cityblock", lambda a, b: np.abs(a - b).max()]
)
def test_distance_takes_any_metric(metric):
    points, spins = np.random.default_rng(0).normal(size=(4, 3)), patterns(4, (-1, 1))
    d = cdist(points, points, metric)
    expected = np.einsum("ij,ni,nj->n", d, spins, spins) / 2
    s = Spin("s", shape=4)
    for H in (
        Distance(points, s, metric),
        Distance(d, s, "precomputed"),
        d.max() * Distance(points, s, metric, True),
    ):
        np.testing.assert_allclose(energies(H.compile(), spins, "SPIN"), expected)


@pytest.mark.parametrize("count", [0, 1, 3, 70])
def test_precomputed_distances_are_taken_as_given(count):
    random, q = np.random.default_rng(0), Binary("q", shape=(count, 2))
    d, bits = random.normal(size=(count, count)), random.integers(2, size=(count, 2))
    model = Distance(d, q, "precomputed").compile()
    assert energies(model, bits.reshape(1, -1))[0] == pytest.approx(np.einsum("ij,ia,ja", d, bits, bits) / 2)


@pytest.mark.parametrize("upper", [-2, -1, 0, 3, 6])
@pytest.mark.parametrize("encoding", ["binary", "unary", "one_hot", "domain_wall", "bounded"])
def test_an_encoding_reaches_exactly_its_range(encoding, upper):
    k = Integer("k", -2, upper, encoding=encoding, max_coefficient=2 if encoding == "bounded" else None)
    model = k.compile()
    valid = [each for each in model.decode(patterns(model.num_variables)) if each.feasible]
    assert {each[k] for each in valid} == set(range(-2, upper + 1))
    assert all(each.energy == pytest.approx(each[k]) for each in valid)
    if encoding == "bounded":
        assert np.all(model.to_arrays()[0] <= 2)
    for H, best in ((-50 * k, upper), (50 * k, -2), (9 * (k - 0.8) ** 2, min(1, upper))):
        assert check(H).model.guarantee.exact and {each[k] for each in ground_states(H.compile())} == {best}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ReLU(n, bits=0), "bits of ReLU"),
        (lambda: ReLU(n, weight=-1), "positive"),
        (lambda: ReLU(n, method="best"), "wolfe"),
        (lambda: ReLU(n, slope=n), "slope"),
        (lambda: ReLU(n, slope=np.nan), "NaN"),
        (lambda: ReLU(n, label=3), "label"),
        (lambda: ReLU("n"), "expected an expression"),
        (lambda: ReLU(n >= 1), "not a number"),
        (lambda: Max(n), "two or more"),
        (lambda: Huber(n, 0), "positive"),
        (lambda: Huber(n, n), "takes numbers, or arithmetic on placeholders"),
        (lambda: QLoss(n, 0.5), "at most 0"),
        (lambda: Piecewise(n, [0, 0], [1, 2]), "increase"),
        (lambda: Piecewise(n, [0, 1], [1]), "two or more points"),
        (lambda: DeadZone(n, -1), "increasing"),
        (lambda: Function(n, 3, 0.1), "callable"),
        (lambda: Function(n, u * sympy.Symbol("w"), 0.1), "one symbol"),
        (lambda: Function(n, np.exp, 0), "tolerance"),
        (lambda: Function(n, np.log, 0.1).compile(), "finite|NaN|defined"),
        (lambda: Distance(np.ones((3, 2)), Binary("q", shape=3)), "spins of shape"),
        (lambda: Distance(np.ones((3, 2)), Binary("q", shape=(4, 2))), "one row each"),
        (lambda: Distance(np.ones((3, 2)), Spin("s", shape=3), "precomputed"), "square"),
        (lambda: Distance(np.ones((3, 2)), Spin("s", shape=3), "nearness"), "nearness"),
        (lambda: Distance(np.zeros((3, 2)), Spin("s", shape=3), "cosine"), "NaN"),
    ],
)
def test_a_bad_atom_says_why(build, message):
    with pytest.raises(QdslError, match=message):
        build()


@pytest.mark.parametrize(("atom", "expected"), [(Abs, 7), (ReLU, 5)])
def test_a_height_counts_wherever_the_atom_is_evaluated(atom, expected):
    n = Integer("n", -2, 2)
    raised = atom(n, height=5)
    model = check(raised).model
    solution = model.decode(model.encode({n: -2})).best
    assert solution[raised] == solution.objective == expected
    assert raised.to_sympy().subs(n.to_sympy(), -2) == expected
