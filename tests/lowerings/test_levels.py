"""Atoms of one-hot and domain-wall numbers need no slack."""

import re

import neal
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from qdsl import (
    Abs,
    Binary,
    Const,
    Function,
    Huber,
    Integer,
    Max,
    Piecewise,
    Placeholder,
    QLoss,
    Real,
    ReLU,
    Spin,
    load,
)
from qdsl.testing import check

WALL, HOT = "domain_wall", "one_hot"
p, q = (Integer(name, 0, 4, encoding=WALL) for name in "pq")


def zigzag(n):
    return Piecewise(n, range(5), [0, 10, 0, 10, 0], label="zigzag")


def check_with_weak_walls(H):
    """Any positive weight is claimed to be enough, so an ample one would hide a faulty form."""
    model = H.compile()
    walls = [f"{name}.encoding" for name in "pq" if f"{name}.encoding" in model.weights]
    weak = model.reweight({key: 1e-3 for key in walls if f"{key!r}: any positive" in str(model.guarantee)})
    assert check(H, weak).model.guarantee.exact
    return model


def test_the_distance_between_walls_is_level_by_level():
    u, w = (Integer(name, 0, 8, encoding=WALL) for name in "uw")
    model = Abs(u - w, label="d").compile()
    expected = {(f"u.bit{k}", f"w.bit{k}"): -2 for k in range(8)} | {(bit, bit): 1 for bit in model.variables}
    assert {(a, b): c for a, b, c, label in model.terms() if label == "d"} == expected
    assert model.num_variables == 16 and model.guarantee.exact


@pytest.mark.parametrize("encodings", [(WALL, WALL), (HOT, HOT), (WALL, HOT)], ids="-".join)
@pytest.mark.parametrize("factor", [1, -1.5])
@pytest.mark.parametrize(
    "atom",
    [
        lambda p, q: Abs(p - q),
        lambda p, q: ReLU(0.1 * p - 0.3 * q + 0.2),
        lambda p, q: Max(p, np.pi - q),
        lambda p, q: zigzag(p + q - 1),
        lambda p, q: Abs(p * p - 2 * q),
    ],
    ids=["abs", "offset", "irrational", "zigzag", "curved"],
)
def test_two_numbers_add_no_bit(atom, factor, encodings):
    p, q = Integer("p", 0, 4, encoding=encodings[0]), Integer("q", -1, 2, encoding=encodings[1])
    model = check_with_weak_walls(factor * atom(p, q) + Const(p + q == 3))
    assert model.num_variables == 7 + encodings.count(HOT)


@pytest.mark.parametrize("encoding", [WALL, HOT])
@pytest.mark.parametrize("use", [lambda f: f, lambda f: f * (2 * Binary("a") - 1)], ids=["added", "product"])
@pytest.mark.parametrize(
    "atom",
    [zigzag, lambda n: -Abs(n - 2), lambda n: Function(n, np.cos, 1e-9), lambda n: np.clip(n, 1, 3)],
    ids=["zigzag", "concave", "cos", "nested"],
)
def test_one_number_adds_no_bit(atom, use, encoding):
    n = Integer("p", 0, 4, encoding=encoding)
    model = check_with_weak_walls(use(atom(n)) + Const(n == 2))
    assert not set(model.variables) - {"a", *(f"p.bit{k}" for k in range(5))}


@pytest.mark.parametrize("H", [Huber(p - q - 1, 1), QLoss(2 - p, -1), QLoss(q - p, -1)], ids=str)
def test_nor_does_a_smooth_curve(H):
    assert check_with_weak_walls(H + Const(p + q == 4)).num_variables == 8


def test_a_condition_reads_the_true_value():
    r = Real("p", 0, 0.5, steps=5, encoding=WALL)
    model = check_with_weak_walls(Const(Abs(r - 0.2) > 0.1) + (r - 0.2) ** 2)
    assert not any(".z" in label for label in model.variables)


def test_a_square_couples_only_neighbouring_bits():
    assert ((p - 1.3) ** 2).compile().to_arrays()[1].nnz == 3


def test_an_atom_that_disorder_could_lower_pays_for_it():
    model = zigzag(p).compile()
    assert {c for a, b, c, label in model.terms() if label == "zigzag" and a != b} == {-20}
    assert "10*p.bit0 - 10*p.bit1 + 10*p.bit2 - 10*p.bit3" in str(model.derivation())
    assert re.search("lambda +20 .* by a 1 after a 0", str(model.derivation()))


@pytest.mark.parametrize("value", [2, -2])
def test_its_factor_may_be_bound_after_saving(value, tmp_path):
    H = Placeholder("k", lower=None) * Abs(p - q) + Const(p + q == 4)
    H.compile().save(tmp_path / "model.qdsl")
    model = load(tmp_path / "model.qdsl").bind(k=value).reweight({"p.encoding": 0.1, "q.encoding": 0.1})
    assert check(H, model).model.guarantee.exact and model.num_variables == 8


@pytest.mark.parametrize("options", [{"method": "wolfe"}, {"weight": 2}, {"bits": 3}, {"encoding": "unary"}])
def test_an_atom_keeps_the_form_that_it_asks_for(options):
    assert Abs(p - q, **options).compile().num_variables >= 14


def least_total_variation(costs, edges, price):
    """Each level is a minimum cut of its own, since the costs are convex. They have a row per level."""
    steps = sparse.csr_array((np.tile([1, -1], len(edges)), (np.arange(edges.size) // 2, edges.ravel())))
    rows = sparse.hstack([sparse.vstack([steps, -steps]), -sparse.vstack([sparse.eye(len(edges))] * 2)])
    prices = (np.append(rise, np.full(len(edges), price)) for rise in np.diff(costs, axis=0))
    return costs[0].sum() + sum(linprog(c, rows, np.zeros(edges.size), bounds=(0, 1)).fun for c in prices)


@pytest.mark.parametrize(("loss", "weight"), [(np.square, 0.1), (np.abs, 0.6)])
def test_neal_denoises_an_image(loss, weight):
    image = np.pad(np.full((8, 8), 0.8), 4, constant_values=0.2) + np.random.default_rng(0).normal(
        0, 0.1, (16, 16)
    )
    u, at = Real("u", 0, 1, (16, 16), bits=4, encoding=WALL), np.arange(256).reshape(16, 16)
    variation = abs(np.diff(u, axis=0)).sum() + abs(np.diff(u, axis=1)).sum()
    model = (loss(u - image).sum() + weight * variation).compile()
    edges = np.hstack([[at[1:].ravel(), at[:-1].ravel()], [at[:, 1:].ravel(), at[:, :-1].ravel()]]).T
    optimum = least_total_variation(loss(np.linspace(0, 1, 16)[:, None] - image.ravel()), edges, weight / 15)
    samples = neal.SimulatedAnnealingSampler().sample(model.to_bqm(), num_reads=3, num_sweeps=1000, seed=0)
    assert model.guarantee.exact and model.num_variables == 256 * 15
    assert optimum - 1e-9 <= model.decode(samples).best.objective <= 1.005 * optimum


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("encoding", [WALL, HOT])
@pytest.mark.parametrize("other", [Spin("s"), Real("r", 0.5, 2.5, steps=2, encoding=WALL)], ids=str)
def test_each_number_may_be_off_the_grid_that_their_sum_is_on(other, encoding, sign):
    n = Integer("n", 0, 3, encoding=encoding)
    for m in (0.2 * n + 0.3 * other - 0.3, 2 * n - other - 1, n + other - 2.5):
        assert check(0.1 * n - other + sign * 0.3 * Abs(m)).model.guarantee.exact
