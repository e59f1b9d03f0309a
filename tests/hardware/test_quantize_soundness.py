"""The quantised guarantee and the report's verdicts, against brute force on random small models."""

import os
import warnings

import numpy as np
import pytest

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Huber,
    Integer,
    Max,
    OneHot,
    QdslError,
    QdslWarning,
    Real,
    ReLU,
    Spin,
)
from qdsl.hardware import states
from qdsl.testing import check

SEEDS = int(os.environ.get("QDSL_PRECISION_SEEDS", "6"))


def data(rng, *shape):
    """Whole numbers, decimals or numbers on no grid."""
    return np.round(rng.normal(size=shape) * 3, rng.choice([0, 1, 12]))


def quadratic(rng, x):
    x = x.reshape(-1)
    size = x.shape[0]
    return x @ (data(rng, size, size) * (rng.random((size, size)) < 0.4)) @ x + x @ data(rng, size)


def clustering(rng):
    n, k = [(3, 3), (4, 3), (3, 4), (5, 2)][rng.integers(4)]
    q, d = Binary("q", shape=(n, k)), data(rng, n, n)
    d = np.triu(np.abs(d) if rng.random() < 0.6 else d, 1)
    H = Distance(d + d.T, q, metric="precomputed") + Const(OneHot(q))
    return H + [0, (q * data(rng, n, k)).sum(), -4 * q[0, 0] * q[1, 1], quadratic(rng, q)][rng.integers(4)]


def groups_and_more(rng):
    q, x = Binary("q", shape=(2, 3)), Binary("x", shape=4)
    H = (
        quadratic(rng, np.concatenate([q.reshape(-1), x]))
        + Const((q[0].sum() - 1) ** 2)
        + Const(q[1].sum() == 1)
    )
    return H + Const(x @ rng.integers(1, 4, 4) + rng.integers(2) * q[0, 0] <= 4)


def permutation(rng):
    p = Binary("p", shape=(3, 3))
    return quadratic(rng, p) + Const(OneHot(p), "rows") + Const(OneHot(p, axis=0), "columns")


def inequalities(rng):
    x, a = Binary("x", shape=6), rng.integers(-2, 4, (2, 6))
    point = rng.integers(2, size=6)
    second = [x @ a[1] == a[1] @ point, x @ a[1] >= a[1] @ point, x[0] + x[1] != 1][rng.integers(3)]
    weight = [None, 100.0, 0.1][rng.integers(3)]
    return quadratic(rng, x) + Const(x @ a[0] <= a[0] @ point, weight=weight) + Const(second)


def kinks(rng):
    x = Binary("x", shape=5)
    m = x @ rng.integers(-2, 3, 5) - 1
    atom = [
        3.3 * ReLU(m),
        2 * ReLU(m, method="wolfe"),
        -1.7 * Abs(m),
        (ReLU(m) - 1.2) ** 2,
        Abs(x @ rng.normal(size=5), bits=2),
        Max(m, x[0]) * (2 * x[1] - 1),
        Huber(m, 1),
        Const(Abs(m) <= 1),
        Const(ReLU(m) + x[0] >= 1),
    ][rng.integers(9)]
    return quadratic(rng, x) + atom + (Const(x[:3].sum() == 1) if rng.random() < 0.6 else 0)


def products(rng):
    x = Binary("x", shape=6)
    a, b, c, d, e, f = x
    condition = [
        Const(a * b + c * d + e <= 1),
        Const(a * b * c + d * e == 1),
        Const(a * b * c + d * e * f <= 0),
        Const(a * b * (1 - c) + d * (1 - e) * (1 - f)),
        Const(OneHot(x[:3])),
        0,
    ][rng.integers(6)]
    return quadratic(rng, x) + np.stack([a * b * c, b * c * d * e, a * e * f]) @ data(rng, 3) * 2 + condition


def encodings(rng):
    kinds = rng.choice(["binary", "unary", "one_hot", "domain_wall"], 2)
    m, n = Integer("m", -1, 2, encoding=kinds[0]), Integer("n", 0, 3, encoding=kinds[1])
    extra = [Const(m + n <= 3), Const(m == n), Const((m - n) ** 2), Abs(m - n), 0][rng.integers(5)]
    return quadratic(rng, np.stack([m, n, Binary("b")])) + extra


def spins_and_reals(rng):
    s, r = Spin("s", shape=4), Real("r", -1, 1, shape=2, steps=4)
    extra = [Const(s.sum() == 0), Const(s[0] + s[1] == 0), Const(r.sum() >= 0.5), Abs(r).sum()][
        rng.integers(4)
    ]
    return quadratic(rng, np.concatenate([s, r])) + extra + data(rng, 1)[0] * s[0] * s[1] * s[2] * s[3]


FAMILIES = [
    clustering,
    groups_and_more,
    permutation,
    inequalities,
    kinks,
    products,
    encodings,
    spins_and_reals,
]


def models(family):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        try:
            H = family(rng)
            model = H.compile()
        except QdslError:  # the random condition cannot hold
            continue
        if model.num_variables <= 16:
            yield rng, H, model


def ground_states(model, h, J):
    size = len(h)
    spins = 2 * (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(float) - 1
    energies = spins @ h + ((spins @ J) * spins).sum(axis=1)
    return model.decode((spins[energies <= energies.min() + 1e-9] > 0).astype(int), "BINARY")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_quantised_guarantee_holds(family):
    proven = 0
    for rng, H, model in models(family):
        bits = int(rng.choice([3, 4, 5, 6, 7, 9, 12]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", QdslWarning)
            small = model.quantize(bits, seed=int(rng.integers(100)))
        h, J, _ = small.to_arrays("SPIN")
        values = np.append(h, J.data)
        assert (values == np.rint(values)).all()
        assert np.abs(values).max() <= 2 ** (bits - 1) - 1
        check(H, small)
        proven += small.guarantee.proven
    assert proven >= SEEDS // 2


@pytest.mark.parametrize("enumerated", [16, 0], ids=["by enumeration", "by argument"])
def test_a_report_that_trusts_the_constraints_is_right(enumerated, monkeypatch):
    monkeypatch.setattr(states, "MAX_ENUMERATED", enumerated)
    verdicts = []
    for family in FAMILIES:
        for rng, _, model in models(family):
            bits = int(rng.choice([4, 6, 8, 10, 13, 16]))
            report = model.precision(bits=bits)
            h, J, _ = model.to_arrays("SPIN")
            found = ground_states(model, np.rint(h * report.scale), np.rint(J.toarray() * report.scale))
            feasible = all(solution.feasible for solution in found)
            assert feasible or not report.constraints_hold
            if enumerated:
                assert feasible == report.constraints_hold
                least = ground_states(model, h, J.toarray())[0].energy
                assert not report.ok or all(each.energy == pytest.approx(least) for each in found)
            verdicts.append(report.ok)
    assert 0.1 < np.mean(verdicts) < 0.9
