"""The sparse map gives the coefficients that a fresh compile does."""

import pickle

import numpy as np
import pytest

from qdsl import Abs, Binary, Const, Distance, Integer, OneHot, Placeholder, QdslError, Real, ReLU, Spin
from qdsl.targets.qubo import coefficient_map

x, s, w = Binary("x", shape=4), Spin("s", shape=70), Real("w", -1, 2, steps=6, shape=2)
n, wall = Integer("n", 40, 45), Integer("wall", -1, 3, encoding="domain_wall")
MODELS = {
    "sums": lambda p, q: p * x[0] * x[1] + p * q * w[0] * n + (q - 2 * p) * s[0] * w[1] + p * n * n + q,
    "targets": lambda p, q: ((w - p) ** 2).sum() + q * (n + x @ [1, 2, 3, 4] - p * q) ** 2,
    "slopes": lambda p, q: (p * w[0] - 0.3 * w[0] + q * n + s[1] - 7) ** 2 + (x[0] + wall) ** 2,
    "dense": lambda p, q: (1 - p) * Distance(np.arange(70) % 3, s) + q * s[0],
    "weights": lambda p, q: w @ w + p * Const(OneHot(x)) + Const(x @ [3, 5, 7, 9] + n <= 55, weight=q),
}


def dense(model, vartype):
    linear, upper, offset = model.to_arrays(vartype)
    assert upper.has_sorted_indices and upper.data.all()
    return np.concatenate([linear, upper.toarray().ravel(), [offset]])


def assert_same(variant, fresh, vartype):
    spin = vartype == "SPIN"
    assert variant._compiled.coefficient_map(spin) and not fresh._compiled.coefficient_map(spin)
    assert variant.variables == fresh.variables
    expected = dense(fresh, vartype)
    np.testing.assert_allclose(
        dense(variant, vartype), expected, atol=1e-14 * abs(expected).max(), rtol=1e-13
    )


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("name", MODELS)
def test_bind(name, vartype):
    model = MODELS[name](Placeholder("p"), Placeholder("q")).compile()
    for p, q in [(2, 3), (0.37, 41.5), (1e-5, 3e-4), (7e3, 0.5)]:
        assert_same(model.bind(p=p, q=q), MODELS[name](p, q).compile(), vartype)


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_reweight(scale, vartype):
    def H(a, b, c):
        objective = scale * (x.prod() - w[0] * n + ReLU(w.sum() - wall, weight=c, label="c") + Abs(wall))
        return objective + Const(x @ [3, 5, 7, 9] == 12, "a", weight=a) + Const(w[0] != 0, "b", weight=b)

    model = H(1, 1, 1).compile()
    for a, b, c in np.random.default_rng(0).uniform(1, 9, (3, 3)) * [scale, scale, 1]:
        assert_same(model.reweight({"a": a, "b": b, "c": c}), H(a, b, c).compile(), vartype)


def test_large_placeholders_cancel_before_they_are_squared():
    p, q = Placeholder("p"), Placeholder("q")
    model = ((p * x[0] - q * x[0] + x[1] + p - q) ** 2).compile()
    assert model.bind(p=1e9 + 3, q=1e9).to_qubo() == ((3 * x[0] + x[1] + 3) ** 2).compile().to_qubo()


def test_it_is_made_once_and_never_for_a_plain_export(monkeypatch):
    made, build = [], coefficient_map._built
    monkeypatch.setattr(coefficient_map, "_built", lambda *args: made.append(1) or build(*args))
    (x @ x + Const(OneHot(x))).compile().to_bqm()
    assert not made
    model = MODELS["weights"](Placeholder("p"), 2).compile()
    size = len(pickle.dumps(model.bind(p=1)))
    for p in (1, 2, 3):
        model.bind(p=p).to_qubo(), model.bind(p=p).reweight({"One*": 4}, factor=p).to_bqm()
    assert len(made) == 1 and len(pickle.dumps(model.bind(p=1))) < 1.2 * size


def test_long_squares_are_left_to_a_gram_matrix():
    y, A = Binary("y", shape=100), np.random.default_rng(0).integers(1, 9, (30, 100))
    variant = Const(A @ y == A[:, :50].sum(axis=1), "rows").compile().reweight({"rows": 2})
    assert variant._compiled.coefficient_map(False) is None
    np.testing.assert_array_equal(variant.to_arrays()[1].toarray(), np.triu(4 * A.T @ A, 1))


@pytest.mark.filterwarnings("ignore:overflow")
def test_overflow_is_an_error():
    with pytest.raises(QdslError, match="overflows"):
        (1e200 * Placeholder("p") * x[0] * x[1]).compile().bind(p=1e200).to_arrays()
