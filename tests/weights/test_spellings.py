"""One model gets one penalty, however it is spelt."""

import numpy as np
import pytest
from tied_models import draw, spell, stakes

from qdsl import Binary, Const, Integer, OneHot, Spin

pytestmark = pytest.mark.filterwarnings("ignore:float64 cannot hold")


def agrees_with_its_plain_spelling(seed):
    tied, found = draw(seed), []
    for H, labels in (spell(tied), spell(tied, np.random.default_rng(seed))):
        by_label = stakes(H.compile(), needed=True)
        found.append([max(by_label[label][0] for label in row) for row in labels])
    assert found[1] == pytest.approx(found[0], rel=1e-9, abs=1e-6)


def test_random_spellings():
    for seed in range(30, 38):
        agrees_with_its_plain_spelling(seed)


u, v = np.nonzero(np.triu(np.random.default_rng(0).random((300, 300)) < 0.02, 1))
x = Binary("x", shape=300)
APART = {
    "sum": lambda x: x[u] + x[v] <= 1,
    "product": lambda x: x[u] * x[v] == 0,
    "negated": lambda x: 1 - x[u] >= x[v],
    "strict": lambda x: x[u] + x[v] < 2,
    "unequal": lambda x: x[u] + x[v] != 2,
    "sum of products": lambda x: (x[u] * x[v]).sum() == 0,
}
BITS = {"binary": x, "spin": (1 + Spin("s", shape=300)) / 2, "integer": Integer("n", 0, 1, shape=300)}


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("apart", APART)
def test_an_independent_set_has_weight_two(apart, bits):
    model = (-BITS[bits].sum() + Const(APART[apart](BITS[bits]), "edge")).compile()
    assert set(model.to_arrays()[1].data) == {2} and model.guarantee.exact
    assert model.weights["edge"] == 2 or apart == "sum of products"  # which is scaled up to its square


def test_a_sum_of_products_may_have_complements():
    y, covered = Binary("y", shape=300), ((1 - x[u]) * (1 - x[v])).sum() == 0
    assert stakes((x.sum() + Const(covered, "cover")).compile()) == {"cover": [2]}
    linked = Const((x[u] * (1 - y[v])).sum() == 0, "open")
    assert stakes((3 * y.sum() - 5 * x.sum() + linked).compile()) == {"open": [4]}


def test_a_written_penalty_needs_what_its_condition_does():
    for penalty in (x[u] * x[v], (x[u] * x[v]).sum()):
        assert (-x.sum() + 2 * Const(penalty)).compile().guarantee.exact
        assert not (-x.sum() + Const(penalty)).compile().guarantee.proven


def quadratic_assignments(A, B):
    x = Binary("x", shape=A.shape)
    flat, cells = x.ravel(), list(np.ndindex(A.shape))
    objectives = [
        (A * (x @ B @ x.T)).sum(),
        np.einsum("ij,kl,ik,jl->", A, B, x, x),
        ((A @ x) * (x @ B)).sum(),
        flat @ np.kron(A, B) @ flat,
        np.trace(A @ x @ B @ x.T),
    ]
    if len(A) < 8:
        objectives.append(sum(A[i, j] * B[k, m] * x[i, k] * x[j, m] for i, k in cells for j, m in cells))
    return [each + Const(OneHot(x), "lines") + Const(x.sum(axis=0) == 1, "lines") for each in objectives]


@pytest.mark.parametrize("size", [5, 12])
def test_a_quadratic_assignment(size):
    rng = np.random.default_rng(size)
    A, B = (each + each.T for each in np.triu(rng.integers(0, 10, size=(2, size, size)), 1))
    # A cell meets one cell of each other row, or else of each other column.
    most = min(2 * P.sum(axis=1).max() * Q.max() for P, Q in ((A, B), (B, A)))
    assert {H.compile().weights["lines"] for H in quadratic_assignments(A, B)} == {most // 2 + 1}


def test_clustering_by_blocks_by_terms_and_by_spins():
    points = np.random.default_rng(0).integers(0, 20, size=12)
    d, q = np.abs(points[:, None] - points), Binary("q", shape=(12, 3))
    s, pairs = (Spin("s", shape=(12, 3)) + 1) / 2, np.argwhere(np.triu(d))
    spellings = [
        (d * (q @ q.T)).sum() / 2 + Const(OneHot(q), "one"),
        np.einsum("ij,ia,ja->", np.triu(d), q, q) + Const(q.sum(axis=1) == 1, "one"),
        sum(d[i, j] * (q[i] @ q[j]) for i, j in pairs) + sum(Const(sum(row) == 1, "one") for row in q),
        q.ravel() @ np.kron(np.triu(d), np.eye(3)) @ q.ravel() + Const(1 - q.sum(axis=1) == 0, "one"),
        (d * (s @ s.T)).sum() / 2 + Const(s.sum(axis=1) == 1, "one"),
    ]
    for H in spellings:
        assert H.compile().weights["one"].tolist() == (d.sum(axis=1) // 3 + 1).tolist()


def test_a_one_hot_group_as_a_square():
    q, cost = Binary("q", shape=(2, 6)), np.array([[3], [40]]) + np.arange(6)
    square = (q.sum(axis=1) - 1) ** 2
    for condition in (OneHot(q), square == 0, 0.1 * square == 0, square, 7 * square):
        found = stakes(((cost * q).sum() + Const(condition, "one")).compile(), needed=True)
        assert found["one"] == pytest.approx([3, 40])
