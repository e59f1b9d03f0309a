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
