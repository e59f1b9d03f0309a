"""Each spelling runs twice, on expressions and on NumPy arrays, and the QUBO's energy must agree."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import qdsl
from qdsl import Binary, Integer, QdslError, Real, Spin

rng = np.random.default_rng(0)
VARIABLES = {
    "x": (Binary("x", shape=4), [0, 1]),
    "s": (Spin("s", shape=4), [-1, 1]),
    "q": (Binary("q", shape=(3, 4)), [0, 1]),
    "n": (Integer("n", -2, 3, shape=(4, 2)), range(-2, 4)),
    "r": (Real("r", -1, 0.5, shape=3, steps=6), np.linspace(-1, 0.5, 7)),
    "t": (Binary("t", shape=(2, 3, 4)), [0, 1]),
    "b": (Binary("b"), [0, 1]),
    "one": (Integer("one", 1, 4, shape=(1, 1)), range(1, 5)),
    "none": (Binary("none", shape=(0, 4)), [0, 1]),
}
A, Q, c = rng.normal(size=(3, 4)), rng.normal(size=(4, 4)), rng.normal(size=4)
S = sparse.csr_array(A * (A > -0.3))
DATA = {"np": np, "sparse": sparse, "A": A, "Q": Q, "c": c, "S": S, "mask": A > 0}

SPELLINGS = """
x + s; x - s; x * s; -x; +x; x / 4; x / c; 2 - x; 2 * x + 1; True * x; x - x; 0 * x; q + x; q * x
q * r[:, None]
b * q; b - q; one * q; one + b; x + [1, 2, 3, 4]; (1, 2, 3, 4) * x; x * range(4); [1, 2, 3, 4] - x
c + x; c - x; c * x; A * x; A - q; c[:, None] * n; c * b; np.float64(2) * x; np.float32(0.5) - x
np.int64(3) + b
np.array(2.0) * x; np.bool_(True) * b; mask * q; x * np.uint8(3); np.arange(4, dtype=np.uint8) - x
x**0; n**1; n**2; s**2; s**3; r**2.0; (x + s) ** 2; (n - 1) ** 3; (2 * b) ** 2; (x * s) ** 2; x.sum() ** 2
(A @ x - r) ** 2; (q.sum(0) - 1) ** 2; np.square(r + 1); np.power(r, 2); (x + 1) * (x - s); x * s * x[::-1]
x @ c; c @ x; A @ x; x @ A.T; x @ s; x @ x; r @ r; q @ x; q @ n; r @ q; q.T @ A; A @ n; x @ Q @ x; x @ (Q @ s)
t @ x; t @ n; r @ t; t @ Q; A.T @ t; one @ one; [1, 2, 3, 4] @ x; (x + s) @ (x + s); x.dot(c); q.dot(n)
np.dot(A, x); np.dot(x, s); np.dot(2, x); np.dot(b, c); np.dot(t, n); np.dot(A.T, t); np.matmul(A, n)
S @ x; r @ S; S @ n; q.T @ S; x @ S.T; x @ sparse.csr_array(Q) @ x; (S @ x - r) ** 2; S.tocoo() @ x
sparse.csr_matrix(S) @ x; r @ sparse.csc_matrix(S); sparse.lil_matrix(S) @ n; sparse.eye_array(4) @ s
sparse.csr_array((3, 4)) @ x; S + q; q - S; sparse.coo_array(c) @ x; x @ sparse.coo_array(c); S * q; q * S
q.sum(); q.sum(0); q.sum(axis=-1); t.sum((0, 2)); q.sum(1, keepdims=True); q.sum(keepdims=True); b.sum()
(q + 1).sum(); (b + np.zeros(5)).sum(); q.sum(()); np.sum(n); np.sum(q * A, axis=0); sum(x); sum(q)
sum(x * s)
q.mean(); n.mean(0); np.mean(t, axis=(1, 2)); x.prod(); q.prod(axis=0); np.prod(s[:3])
np.sum([x[0], s[1], 2])
np.cumsum(x); np.cumsum(n, axis=0); np.cumsum(q); np.diff(x); np.diff(n, 2, axis=0); np.trace(q)
np.outer(x, r)
q[1]; q[-1, -2]; q[:, 1]; q[1:, ::2]; q[::-1]; q[..., 0]; q[None]; x[:, None]; b[()]; b[None]; t[1][2][3]
x[[0, 0, 3]]; q[[0, 2], [1, 3]]; q[mask]; q[:, c > 0]; q[np.ix_([0, 2], [1, 3])]; t[[0, 1], :, [3, 0]]; x[[]]
x[np.int64(2)]; x[np.array(1)]; (q * A)[mask]; (q + x)[1:, [0, 0]]; (x * s)[-1]; (b + A)[1]
q.T; (q + x).T; t.T; t.transpose(1, 0, 2); q.reshape(2, 6); q.reshape((-1,)); (q * A).reshape(6, -1)
b.reshape(1)
q.ravel(); (n + 1).flatten(); np.transpose(t, (2, 0, 1)); np.reshape(q, (4, 3)); np.flip(q, 1)
np.squeeze(one)
np.swapaxes(t, 0, 2); np.moveaxis(t, 0, -1); np.expand_dims(x, 0); np.broadcast_to(x, (2, 4)); np.diagonal(q)
np.roll(x, 1); np.roll(q, -1, axis=0); x * np.roll(x, 1); np.roll(q * A, (1, 2), axis=(0, 1))
np.take(x, [1, 1])
np.tile(x, 2); np.repeat(r, 2); np.triu(q); np.tril(q * A, -1); np.diag(x); np.diag(q, 1); np.kron(r, x[:2])
np.stack([x, s]); np.stack([x, c, x * s], axis=1); np.stack([b, 1]); np.concatenate([x, r, [2.0]])
np.hstack([x, b])
np.concatenate([q, A], axis=1); np.concatenate([none, q]); np.vstack([q, x]); np.column_stack([x, n])
np.append(x, b)
np.einsum("ij,j->i", A, x); np.einsum("ij,i,j", Q, x, s); np.einsum("ia,ja->ij", q, q)
np.einsum("ii", q[:, :3])
np.einsum("ii->i", q[:, :3]); np.einsum("...j,j->...", t, c); np.einsum("ji", q); np.einsum(",i->i", b, x)
np.einsum("ij,jk,k->", A, n, r[:2]); np.einsum("ij,ij->j", one, q); einsum("ij,ia,ja->", Q, n, n)
np.inner(x, c)
np.tensordot(t, A, 2); np.tensordot(q, n, axes=(1, 0)); np.average(x, weights=[1, 2, 3, 4]); np.vdot(c, s)
np.where(mask, q, 0); np.where(mask, x, A); np.where(c > 0, x * s, b); np.where(True, x, s)
abs(n); np.abs(x - s); np.maximum(n, 1); np.maximum(0, x - s); np.minimum(x, s); np.clip(n, -1, 2); abs(r)
n.max(); n.max(0); n.min(axis=1); np.max(s); np.min(q + x, axis=0, keepdims=True); one.max()
q.max(axis=(0, 1))
none.sum(); none.sum(0); none.sum(1); none @ c; none.T @ none; none + x; (none**2).sum(); abs(none - 1)
none.prod(0)
x[:0] @ x[:0]; x[:1] * s; q[:1] * q[:, :1]; q[:, :1].sum(1); A[:, :1] @ q[:1]; A[:, :0] @ none
np.average(q, 1, [1, 2, 3, 4]); np.kron(A, n)
np.array([x[0], s[1]]) * 2 + b; np.array(list(x)) @ s; b + np.array([[x[0], 1], [2, s[3]]])
np.array(list(x)) @ c
"""


def energy(arrays, bits):
    linear, upper, offset = arrays
    column = np.array(list(bits.values()), dtype=float)
    return linear @ column + column @ (upper @ column) + offset


@pytest.mark.parametrize(
    "spelling", [each.strip() for each in SPELLINGS.strip().replace("\n", ";").split(";")]
)
def test_a_spelling_means_what_it_does_in_numpy(spelling):
    random = np.random.default_rng(1)
    symbols = {name: variable for name, (variable, _) in VARIABLES.items()}
    expr = eval(spelling, {**DATA, **symbols, "einsum": qdsl.einsum})
    weights = random.normal(size=expr.shape)
    model = (weights * expr).sum().compile()
    arrays = model.to_arrays()
    for _ in range(4):
        values = {name: random.choice(grid, size=each.shape) for name, (each, grid) in VARIABLES.items()}
        expected = eval(spelling, {**DATA, **values, "einsum": np.einsum})
        expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected, dtype=float)
        bits = model.encode({symbols[name]: value for name, value in values.items()})
        assert expr.shape == expected.shape and list(bits) == model.variables
        assert energy(arrays, bits) == pytest.approx((weights * expected).sum(), abs=1e-9)
        np.testing.assert_allclose(model.decode(bits)[0][expr], expected, atol=1e-9)
    assert 0 < len(repr(expr)) < 200
    typeset = expr._repr_latex_()
    assert typeset.count("{") == typeset.count("}") and typeset.count(r"\left") == typeset.count(r"\right")


FORMS = """
np.einsum("ij,ia,ja->", D, q, q); np.einsum("ia,ij,ja", q, D, q); (q * (D @ q)).sum(); ((q.T @ D).T * q).sum()
(D[:, :, None] * q[:, None, :] * q[None, :, :]).sum()
(q[:, None] * q[None] * D[..., None]).sum(axis=(0, 1)).sum()
np.trace(q.T @ D @ q); (D * (q @ q.T)).sum(); sum(q[:, a] @ D @ q[:, a] for a in range(3))
(q * (S @ q)).sum()
(D * np.outer(q[:, 0], q[:, 1])).sum(); q[:, 0] @ D @ q[::-1, 0]; q[:, 0] @ S @ q[:, 2]
-(q * (D @ q)).mean() / 2
np.einsum("ij,ia,ja,a->", D, q, q, [1, -2, 3]); np.einsum("ij,ia,ja->a", D, q, q) @ [1, 0, 3]
np.einsum("ij,ia,jb,ab->", D, q, q, D[:3, :3]); np.einsum("ij,ia,ja->", D, q, np.roll(q, 1, axis=1))
((1 - q) * (D @ (2 * q + 1))).sum(); ((D @ q - 1) ** 2).sum(); (q * (D @ q)).sum() + (q * (D.T @ q)).sum()
(q[again] * (D @ q[again])).sum(); (q * (D @ q)).sum() - np.einsum("ij,ia,ja->", D, q, q)
q.ravel() @ np.kron(D, np.eye(3)) @ q.ravel()
(D[:5] * (q[:5] @ q.T)).sum(); (q * (D @ q)).sum(axis=1)[::2].sum(); (np.triu(D, 1) * (q @ q.T)).sum()
"""


@pytest.mark.parametrize(
    "size", [6, 70], ids=["few", "many"]
)  # either side of the dense fast path's threshold
@pytest.mark.parametrize("form", [each.strip() for each in FORMS.strip().replace("\n", ";").split(";")])
def test_a_dense_quadratic_form(form, size):
    random = np.random.default_rng(2)
    D = random.normal(size=(size, size))
    data = {"np": np, "D": D, "S": sparse.csr_array(D * (D > 1)), "again": random.integers(size, size=size)}
    kinds = [(Binary("q", (size, 3)), [0, 1]), (Spin("q", (size, 3)), [-1, 1])]
    for q, grid in [*kinds, (Integer("q", -1, 1, (size, 3)), [-1, 0, 1])]:
        model = eval(form, {**data, "q": q}).compile()
        values = random.choice(grid, size=q.shape)
        expected = pytest.approx(eval(form, {**data, "q": values}), abs=1e-7)
        bits = model.encode({q: values})
        solution = model.decode(bits)[0]
        assert energy(model.to_arrays(), bits) == expected
        assert (solution.objective, solution.energy) == (expected, expected)


def loops(v):
    H = 0
    for i, j in itertools.product(range(4), repeat=2):
        H += Q[i, j] * v.x[i] * v.s[j]
        H -= v.q[i % 3][j] * float(c[i]) * v.x[j] / 2
        H = v.n[i, j % 2] + H
    branch = H + v.b * v.x[0]
    other = H + 7 * v.b * v.x[1]
    for row, weight in zip(v.q, c, strict=False):
        H += weight * (sum(row) - 1) ** 2
    H *= 0.5
    return H + branch - 3 * other + sum(a * b for a, b in itertools.combinations(v.s, 2))


def test_scalar_loops_and_branching_sums():
    random = np.random.default_rng(3)
    model = loops(SimpleNamespace(**{name: each for name, (each, _) in VARIABLES.items()})).compile()
    for _ in range(10):
        values = {name: random.choice(grid, size=each.shape) for name, (each, grid) in VARIABLES.items()}
        assignment = {VARIABLES[name][0]: value for name, value in values.items()}
        assert energy(model.to_arrays(), model.encode(assignment)) == pytest.approx(
            loops(SimpleNamespace(**values))
        )


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("x + r", r"\(4,\) and \(3,\)"),
        ("x @ r", r"\(4,\) and \(3,\)"),
        ("b @ x", r"\(\) and \(4,\)"),
        ("S @ r", r"\(3, 4\) and \(3,\)"),
        ("q.sum(2)", "no axis 2"),
        ("x / 0", "divided by zero"),
        ("x**-1", "not a whole number ≥ 0: divide by"),
        ("x**0.5", "not a whole number"),
        ("2**b", "Function"),
        ("x * 1j", "real numbers"),
        ("x * np.inf", "NaN and infinity"),
        ("x + [1, None, 2, 3]", "NaN and infinity|real numbers"),
        ("x * np.array(list('1234'))", "real numbers"),
        ("x * np.ma.array(c, mask=[0, 1, 0, 0])", "masked"),
        ("x[x > 0]", "no index"),
        ("q.reshape(5)", r"\(3, 4\)"),
        ("np.exp(x)", "np.exp"),
        ("np.sum(x, where=c > 0)", "where"),
        ("np.where(x > 0)", "both sides"),
        ("np.stack([x, r])", "cannot stack"),
        ("np.einsum('ij,j', x, x)", "does not name 1 axes"),
        ("np.einsum('i,i', x, r)", "do not agree"),
        ("np.einsum('i->j', x)", "distinct axes"),
        ("none.max()", "nothing to reduce"),
        ("none.mean()", "nothing to"),
        ("max(b, 1)", "Max"),
        ("x.compile()", "scalar"),
    ],
)
def test_a_bad_spelling_says_why(spelling, message):
    with pytest.raises(QdslError, match=message):
        eval(spelling, {**DATA, **{name: each for name, (each, _) in VARIABLES.items()}})


def test_an_index_out_of_range_is_an_index_error_that_names_the_variable():
    x = Binary("x", shape=3)
    for build in (lambda: x[3], lambda: x[0, 0], lambda: (x + 1)[[5]]):
        with pytest.raises(IndexError, match=r"x.* has shape \(3,\)"):
            build()


def test_data_is_captured_by_value():
    x, dense, matrix, index = (
        Binary("x", shape=2),
        np.array([1.0, 2.0]),
        sparse.eye_array(2).tocsr(),
        np.array([1]),
    )
    H = dense @ x + (matrix @ x).sum() + (10 * x)[index].sum() + x[index].sum()
    dense[:], matrix.data[:], index[:] = 0, 0, 0
    assert H.compile().to_arrays()[0].tolist() == [2, 14]
