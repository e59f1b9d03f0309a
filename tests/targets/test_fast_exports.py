"""The quick ways into a dimod model give the same model as the plain one."""

import dimod
import numpy as np
import pytest
from scipy import sparse

from qdsl import Binary, Const, Distance, OneHot, Placeholder
from qdsl.targets.qubo import bqm, exports
from qdsl.targets.qubo.coefficients import Coefficients


def plain(model, vartype, index_label):
    compiled = model._compiled
    linear, upper, offset = compiled.parts.assemble(compiled.expansion(vartype == "SPIN"))
    pairs, labels = upper.tocoo(), None if index_label else model.variables
    return dimod.BQM.from_numpy_vectors(
        linear, (*pairs.coords, pairs.data), offset, vartype, variable_order=labels
    )


def assert_same(model, vartype="BINARY", index_label=False):
    built, expected = model.to_bqm(vartype, index_label), plain(model, vartype, index_label)
    assert list(built.variables) == list(expected.variables)
    ours, theirs = (
        each.to_numpy_vectors(list(built.variables), sort_indices=True) for each in (built, expected)
    )
    for mine, other in zip([ours[0], *ours[1], ours[2]], [theirs[0], *theirs[1], theirs[2]], strict=True):
        np.testing.assert_allclose(mine, other, rtol=1e-12, atol=1e-9)
    return built


@pytest.mark.parametrize(
    ("size", "share", "others", "dense"),
    [(300, 1.0, 0, 300), (300, 1.0, 700, 300), (300, 0.2, 0, 0), (1300, 0.45, 0, 0), (0, 0.0, 70, 0)],
    ids=["a matrix", "a matrix and a list", "a list", "tiles", "no couplings"],
)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_each_way_in_gives_dimod_the_same_terms(size, share, others, dense, index_type):
    rng = np.random.default_rng()
    full = np.zeros((size + others,) * 2)
    full[:size, :size] = rng.normal(size=(size, size)) * (rng.random((size, size)) < share)
    if size:
        full[rng.integers(len(full), size=others), size + np.arange(others)] = 1e9
    upper, linear = sparse.csr_array(np.triu(full, 1)), rng.normal(size=len(full))
    upper.indices, upper.indptr = upper.indices.astype(index_type), upper.indptr.astype(index_type)
    assert bqm._dense_bits(upper) == pytest.approx(dense, abs=30)
    labels = [*range(1, len(full)), "last"]
    built = bqm.as_bqm(Coefficients(linear, upper, 2.5), True, labels)
    assert (list(built.variables), built.vartype, built.num_interactions) == (labels, dimod.SPIN, upper.nnz)
    fields, (u, v, couplings), offset = built.to_numpy_vectors(labels)
    assert offset == 2.5 and np.array_equal(fields, linear)
    assert np.array_equal(couplings, full[np.minimum(u, v), np.maximum(u, v)])
    assert np.array_equal(upper.toarray(), np.triu(full, 1))


@pytest.mark.parametrize(("vartype", "index_label"), [("BINARY", False), ("SPIN", True)])
def test_variants_that_share_a_base_are_each_right(vartype, index_label):
    q, price, target = Binary("q", shape=(270, 3)), Placeholder("price"), Placeholder("target")
    H = Distance(np.random.default_rng(0).normal(size=(270, 2)), q) - 6 * q[0, 0] * q[0, 1]
    H += price * q[1, 0] * q[2, 0] + (q[:5, 2].sum() - target) ** 2 + Const(OneHot(q), "rows")
    model = H.compile()
    for values, weight in [((1, 2), 1e9), ((2, 3), 3), ((0, 3), 0), ((1, 2), np.arange(270.0))]:
        variant = model.bind(price=values[0], target=values[1]).reweight({"rows": weight})
        built = assert_same(variant, vartype, index_label)
        built.scale(7)  # which must not reach the next variant
    assert variant._compiled.coefficient_map(vartype == "SPIN") in exports._TEMPLATES


@pytest.mark.parametrize("shape", [(9, 9), (7, 11)])
def test_a_product_of_two_matrices_is_one_block_in_any_spelling(shape):
    generator, x = np.random.default_rng(0), Binary("x", shape=shape)
    F, D = (generator.normal(size=(length, length)) for length in shape)
    points = generator.integers(2, size=(20, *shape))
    expected = np.einsum("ij,ab,sia,sjb->s", F, D, points, points)
    for H in ((F * (x @ D @ x.T)).sum(), (x * (F @ x @ D.T)).sum(), np.trace(F @ x @ D.T @ x.T)):
        model = H.compile()
        assert len(model._compiled.problem.pairwise) == 1
        assert model.to_bqm().energies((points.reshape(20, -1), model.variables)) == pytest.approx(expected)


def test_a_transposed_factor_is_not_taken_for_the_same_one():
    generator, x = np.random.default_rng(0), Binary("x", shape=(9, 9))
    (F, D), points = generator.normal(size=(2, 9, 9)), generator.integers(2, size=(20, 9, 9))
    model = np.einsum("ij,ab,ia,bj->", F, D, x, x).compile()
    expected = np.einsum("ij,ab,sia,sbj->s", F, D, points, points)
    assert model.to_bqm().energies((points.reshape(20, -1), model.variables)) == pytest.approx(expected)
