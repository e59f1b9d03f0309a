"""The weights that keep one-hot and domain-wall numbers valid."""

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler

from qdsl import Binary, Choice, Const, Indicator, Integer, Lookup, Placeholder, Real, ReLU, Spin, from_dimod
from qdsl.testing import check


def drawn(seed):
    """One-hot numbers under a few kinds of term, of either sign and at any scale."""
    rng = np.random.default_rng(seed)
    size, lower = int(rng.integers(2, 4)), int(rng.choice([0, 0, -1, 5]))
    n = Integer("n", lower, lower + size - 1, shape=3, encoding="one_hot")
    c, b, s, r = n - lower, Binary("b"), Spin("s"), Real("r", -1, 0.5, steps=3)
    wall = Integer("wall", 0, 2, encoding="domain_wall")

    def data(*shape):
        return rng.integers(-9, 10, shape) if seed % 2 else rng.normal(size=shape)

    terms = [
        lambda: Lookup(data(3, size), np.arange(3), c).sum(),
        lambda: Lookup(data(size, size), c, np.roll(c, 1)).sum(),
        lambda: -Lookup(data(size, size), c[0], c[1]),
        lambda: data(3) @ Indicator(c == np.roll(c, 1)),
        lambda: data(3) @ n + data() * n[0] * n[1],
        lambda: data() * n[2] ** 2,
        lambda: n @ data(3, 3) @ n,
        lambda: data() * (Lookup(data(size), c[0]) + n[1] - 2 * b) ** 2,
        lambda: Lookup(data(size), c[1]) * (s if seed % 3 else r),
        lambda: data() * abs(n[0] - n[2]),
        lambda: Lookup(data(size, 3), c[2], wall),
        lambda: data() * Indicator(c[0] == 1) * Indicator(c[1] == 0) * b,
        lambda: data() * ReLU(c[0] + b + s - 1),
    ]
    H = 10.0 ** rng.choice([-4, 0, 0, 5]) * sum(
        terms[at]() for at in rng.choice(len(terms), 3, replace=False)
    )
    return H + n.sum() * 0 + Const(c[0] + b >= 1) if seed % 4 == 0 else H


def check_least_weights(H):
    """Whether any was below the general bound. A derived weight's margin could hide a faulty proof."""
    model = H.compile()
    if model.num_variables > 16 or "n.encoding" not in model.weights:
        return False
    check(H, model)
    compiled = model._compiled
    slots, weights = compiled.program.slots, compiled.weights
    own = slots.origin == [origin.label for origin in compiled.program.origins].index("n.encoding")
    least = np.ones(3)
    least[slots.element[own]] = weights.needed[own] + 0.01 * (weights.value - weights.needed)[own]
    lightest = model.reweight({"n.encoding": least})
    check(H, lightest)
    return lightest.guarantee.proven and "mending a one-hot" in str(lightest.guarantee)


def test_the_least_proven_one_hot_weights_keep_the_ground_states():
    assert sum(check_least_weights(drawn(seed)) for seed in range(16)) >= 8


def test_a_one_hot_weight_does_not_grow_with_the_model():
    rng, dqm = np.random.default_rng(0), dimod.DQM()
    for each in range(100):
        dqm.set_linear(dqm.add_variable(3), rng.uniform(-1, 1, 3))
        if each:
            dqm.set_quadratic(each - 1, each, rng.uniform(-1, 1, (3, 3)))
    model = from_dimod(dqm).compile()
    assert model.guarantee.exact
    assert max(model.weights.values()) < 6.1  # three tables, each of which spans less than 2


def test_a_number_that_a_condition_reads_keeps_the_general_bound():
    c = Choice("c", range(3), shape=2)
    H = Lookup([9, 5, 0], c).sum() + Const(c[0] != 2)
    read, free = check(H).model.weights["c.encoding"]
    assert free <= 1 < 5 < read


@pytest.mark.parametrize("value", [-3, 0, 2.5])
def test_a_bound_placeholder_gives_a_sound_one_hot_weight(value):
    c, p = Choice("c", range(3), shape=2), Placeholder("p", lower=None)

    def objective(factor):
        return factor * Lookup([[4, 0, 1], [2, 7, 3], [5, 1, 6]], c[0], c[1]) + Lookup([1, 0, 2], c).sum()

    assert check(objective(value), objective(p).compile().bind(p=value)).model.guarantee.exact


def test_a_domain_wall_weight_does_not_set_the_scale():
    u = Integer("u", 0, 12, encoding="domain_wall")
    model = check(3 * u).model
    assert model.guarantee.exact
    assert model.weights["u.encoding"] == 3  # one step, where the whole term spans 36


def test_a_domain_wall_outweighs_the_penalties_that_would_freeze_it():
    rng, u = np.random.default_rng(0), Integer("u", 0, 8, shape=10, encoding="domain_wall")
    A = rng.integers(0, 3, (3, 10))
    model = (u @ rng.random(10) + Const(A @ u == A @ rng.integers(0, 9, 10))).compile()
    result = model.solve(SimulatedAnnealingSampler(), num_reads=50, num_sweeps=500, seed=0)
    assert result.violations["u.encoding"] < 0.1
