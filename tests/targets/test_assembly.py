"""Each way of adding up squares and blocks, against dense algebra."""

import pickle

import numpy as np
import pytest

from qdsl import Binary, Const, Integer, OneHot
from qdsl.ir import quadratic
from qdsl.ir.problem import Pairwise
from qdsl.ir.quadratic import Quadratic
from qdsl.ir.rows import Rows

SCALES = [1e-9, 1.0, 1e9]


def assert_holds(upper, expected):
    """The same entries, in order and each once."""
    rows, columns = upper.tocoo().coords
    assert (np.diff(rows.astype(np.int64) * len(expected) + columns) > 0).all()
    np.testing.assert_allclose(upper.toarray(), np.triu(expected, 1), atol=1e-12 * np.abs(expected).max())


def lines(rng, shuffled):
    cells = (rng.permutation(600) if shuffled else np.arange(600)).reshape(20, 30)
    return np.array([np.isin(np.arange(600), line) for line in (*cells.T, *cells)])


PATTERNS = {
    "few": lambda rng: rng.random((5, 12)) < 0.5,
    "grid": lambda rng: lines(rng, False),
    "shuffled grid": lambda rng: lines(rng, True),
    "edges": lambda rng: np.eye(300)[rng.integers(300, size=(2, 3000))].sum(axis=0),
    "overlapping": lambda rng: rng.random((300, 500)) < 0.03,
    "dense": lambda rng: np.ones((20, 90)),
    "none": lambda rng: np.zeros((3, 4)),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_squares_are_their_gram_matrix(pattern, scale):
    rng = np.random.default_rng()
    marked = PATTERNS[pattern](rng)
    A, weights = scale * marked * rng.normal(size=marked.shape), rng.integers(-1, 4, len(marked)) / 3
    row, column = rng.permutation(np.nonzero(A), axis=1)
    rows = Rows(len(A), row, column[None] + 1, A[row, column])
    form, gram = Quadratic.of_squares(rows, weights, A.shape[1] + 1), np.pad((A.T * weights) @ A, (1, 0))
    assert_holds(form.upper, 2 * gram)
    np.testing.assert_allclose(form.diagonal, gram.diagonal(), atol=1e-12 * scale**2)


@pytest.mark.parametrize("length", [1, 12, 70])
@pytest.mark.parametrize("order", ["stacked", "interleaved", "shuffled"])
def test_a_block_is_copied_to_each_batch(order, length):
    rng = np.random.default_rng()
    size, matrix, scale = 4 * length + 1, np.triu(rng.normal(size=(length, length)), 1), np.array(SCALES)
    ids = 1 + rng.permutation(size - 1)[: 3 * length]
    ids = ids if order == "shuffled" else np.sort(ids)
    ids = ids.reshape(3, length, order="F" if order == "interleaved" else "C")
    block, expected = Pairwise(matrix + matrix.T, ids, scale, Rows.zeros(1), 0), np.zeros((size, size))
    for batch, each in zip(ids, scale, strict=True):
        expected[np.ix_(batch, batch)] = each * block.matrix
    upper = Quadratic.of_blocks([block], size).upper
    assert_holds(upper, expected)
    assert np.array_equal(upper.toarray(), np.triu(expected))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("count", [1, 4, 90])
def test_numbers_of_mixed_widths_are_squared_in_bits(count, scale):
    rng = np.random.default_rng()
    x = Integer("x", -1, rng.choice([0, 2, 6, 30], count), shape=count)
    Q = (
        scale * rng.normal(size=(count, count)) * (rng.random((count, count)) < 0.7)
        + scale * np.eye(count)[0]
    )
    model = (x @ Q @ x).compile()
    bits = rng.integers(2, size=(20, len(model.variables)))
    owners = [int(label[2:].split("]")[0]) for label in model.variables]
    worth = (
        np.eye(count)[owners] * np.array([2 ** owners[:k].count(i) for k, i in enumerate(owners)])[:, None]
    )
    values = bits @ worth - 1
    expected = np.einsum("si,ij,sj->s", values, Q, values)
    for vartype, states in (("BINARY", bits), ("SPIN", 2 * bits - 1)):
        energies = model.to_bqm(vartype).energies((states, model.variables))
        np.testing.assert_allclose(energies, expected, atol=1e-8 * scale)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_sum_that_the_weights_sorted_serves_every_export(scale):
    rng, n = np.random.default_rng(), 40
    x, D = Binary("x", shape=(n, n)), scale * rng.normal(size=(n, n))
    H = (
        (x * (D @ np.roll(x, 1, axis=1))).sum()
        + scale * x[0, 1]
        + Const(OneHot(x))
        + Const(OneHot(x, axis=0))
    )
    model = (H + Const(Integer("y", 0, 3) + Integer("z", 0, 3) <= 4)).compile()
    assert model._compiled.program.blocks[0].rows in quadratic._KEPT
    tours = np.eye(n, dtype=int)[[rng.permutation(n) for _ in range(5)]]
    expected = np.einsum("sit,ij,sjt->s", tours, D, np.roll(tours, 1, axis=2)) + scale * tours[:, 0, 1]
    samples = [model.encode({"x": tour, "y": 1, "z": 2}) for tour in tours]
    for each in (model, model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.to_bqm().energies(samples), expected, atol=1e-7 * scale)
        each.to_bqm("SPIN")  # which scales its own arrays in place


def test_a_kept_sum_is_copied_for_its_readers():
    rng, count = np.random.default_rng(), quadratic.LONG_SUM + 1
    rows = Rows.of(rng.integers(30, size=(2, count)), rng.normal(size=count))
    fresh = Quadratic.of_sum(rows, 35)
    Quadratic.of_sum(rows, 30, keep=True).upper.data[:] = 0.0
    again = Quadratic.of_sum(rows, 35)
    assert np.array_equal(again.upper.toarray(), fresh.upper.toarray())
    assert np.array_equal([again.linear, again.diagonal], [fresh.linear, fresh.diagonal])
