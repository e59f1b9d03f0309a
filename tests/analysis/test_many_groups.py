"""Many small groups cost linear work, and each gets the weight that it would get alone."""

import itertools
import sys

import numpy as np
import pytest

from qdsl import Binary, Const, Distance, OneHot
from qdsl.analysis.facts import Analysis
from qdsl.solve.kernels.landscape import build_landscape
from qdsl.testing import check


def work(job):
    """The Python calls that a job makes, and the elements of the arrays that they return."""
    counts = np.zeros(2, dtype=np.int64)

    def count(frame, event, value):
        if event == "return":
            counts[0] += 1
            counts[1] += value.size if type(value) is np.ndarray else 0

    before = sys.getprofile()
    sys.setprofile(count)
    try:
        job()
    finally:
        sys.setprofile(before)
    return counts


def valid(x, name=""):
    return Const(x.sum(axis=-1) == 1, f"rows{name}") + Const(x.sum(axis=-2) == 1, f"columns{name}")


def permutations(count):
    x = Binary("x", shape=(count, 3, 3))
    costs = np.random.default_rng(0).integers(1, 9, x.shape)
    return (x * costs).sum() + (x[:, 0] * x[:, 1, ::-1]).sum() + valid(x)


def clusterings(count):
    points = np.random.default_rng(0).normal(size=(count, 32, 2))
    labels = [Binary(f"q{each}", shape=(32, 4)) for each in range(count)]
    return sum(Distance(X, q) + Const(OneHot(q)) for X, q in zip(points, labels, strict=True))


def batched_forms(count):
    x = Binary("x", shape=(count, 4))[:, ::-1]
    return np.einsum("bi,ij,bj->", x, np.arange(16).reshape(4, 4), x) + Const(x.sum(axis=1) == 2)


def life(H):
    model = H.compile()
    model.to_arrays(), repr(model), model.terms(), build_landscape(model._compiled.problem)
    model.decode(np.zeros((1, model.num_variables), dtype=int))
    assert model.precision(bits=6).by_origin


@pytest.mark.parametrize(("build", "count"), [(permutations, 200), (clusterings, 30), (batched_forms, 300)])
def test_five_times_the_groups_are_five_times_the_work(build, count):
    life(build(count))  # imports and caches
    few, many = (work(lambda H=H: life(H)) for H in (build(count), build(5 * count)))
    assert (many <= 5.5 * few).all()


def test_an_array_of_permutations_takes_no_call_for_each():
    few, many = (work(H.compile)[0] for H in (permutations(1000), permutations(10_000)))
    assert many < 1.2 * few


def test_each_permutation_gets_the_weight_that_it_would_get_alone():
    rng, parts = np.random.default_rng(0), []
    for name, side in enumerate([3, 4, 3, 5, 4]):
        x = Binary(f"x{name}", shape=(side, side))
        flat, costs = x.reshape(-1), rng.integers(-9, 10, (side**2, side**2))
        parts.append(flat @ costs @ flat + valid(x, name))
    alone = {label: weight for part in parts for label, weight in part.compile().weights.items()}
    assert sum(parts).compile().weights == pytest.approx(alone, rel=0.02)


@pytest.mark.parametrize("seed", range(1, 5))
def test_coupled_permutations_are_exact(seed):
    x = Binary("x", shape=(2, 2, 2))
    flat = x.reshape(-1)
    H = flat @ np.random.default_rng(seed).integers(-9, 10, (8, 8)) @ flat + valid(x)
    model = H.compile()
    assert model.guarantee.exact and "permutation" in str(model.guarantee)
    check(H)


def squares_in(H):
    problem = H.compile()._compiled.problem
    found = Analysis(problem).permutations
    return [(each.ids - 1).tolist() for each in found]


def test_squares_are_found_in_any_order_and_by_side():
    x = Binary("x", shape=17)
    cells = np.random.default_rng(0).permutation(17)
    written = [cells[:4].reshape(2, 2), cells[4:13].reshape(3, 3), cells[13:].reshape(2, 2)]
    found = squares_in(sum(valid(x[ids], name) for name, ids in enumerate(written)))
    assert found == [[written[0].tolist(), written[2].tolist()], [written[1].tolist()]]


@pytest.mark.parametrize(
    "lines",
    [
        [[0, 1], [1, 2], [2, 0]],
        [[0, 1], [0, 1]],
        [[each, (each + 1) % 6] for each in range(6)],
        [[0, 1, 2], [3, 4, 5], [0, 3], [1, 4], [2, 5]],
        [[0, 1], [2, 3], [0, 2], [1, 3, 4]],
        # The edges at each corner of a prism: six lines of three, which cross in triangles.
        [[0, 1, 6], [0, 2, 7], [1, 2, 8], [3, 4, 6], [3, 5, 7], [4, 5, 8]],
    ],
)
def test_other_crossings_are_no_square(lines):
    x, names = Binary("x", shape=9), map(str, itertools.count())
    assert squares_in(sum(Const(x[line].sum() == 1, next(names)) for line in lines)) == []
