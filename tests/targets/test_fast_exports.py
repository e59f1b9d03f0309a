"""The quick ways into a dimod model give the same model as the plain one."""

import dimod
import numpy as np
import pytest

from qdsl import Binary, Const, Distance, OneHot, Placeholder
from qdsl.targets.qubo import exports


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


def test_tiles_change_nothing():
    x, Q = Binary("x", shape=800), np.random.default_rng(0).normal(size=(800, 800))
    assert_same((x @ Q @ x).compile())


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
