"""The routes that only long sums take, on models small enough for brute force."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from random_models import AS_IF_LARGE, DATA, audit, draw_case

from qdsl import Abs, Binary, Const, ReLU, Spin

AS_IF_LONG = AS_IF_LARGE | {
    "qdsl.extraction.polynomials._FEW": 1,
    "qdsl.ir.arrays._LONG": 2,
    "qdsl.ir.matrices._SMALL": 3,
    "qdsl.ir.quadratic._FEW_PAIRS": 1,
    "qdsl.ir.quadratic.LONG_SUM": 1,
    "qdsl.ir.rows._LONG": 0,
    "qdsl.ir.tensor._LONG": 1,
    "qdsl.targets.qubo.assembly.LONG_SUM": 1,
    "qdsl.weights.one_hot._MANY": 0,
}


@pytest.mark.parametrize("data", DATA)
def test_random_models_keep_their_guarantees(data):
    cases = (draw_case(random.Random(seed), data) for seed in range(40))
    found = Counter(audit(replace(case, patches=case.patches | AS_IF_LONG)) for case in cases)
    assert found["exact"] >= 10


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("kind", [Binary, Spin])
@pytest.mark.parametrize("place", ["objective", "condition"])
def test_an_atom_leaves_a_long_objective_unsorted(place, kind, scale):
    rng, x = np.random.default_rng(), kind("x", shape=5)
    (i, j), weights = rng.integers(5, size=(2, 60_000)), scale * rng.integers(-3, 4, 60_000)
    H = (x[i] * x[j]) @ weights + scale * x[0] * x[1] * x[2]
    points = np.array(list(itertools.product([int(kind is Binary) - 1, 1], repeat=5)))
    expected = (points[:, i] * points[:, j]) @ weights + scale * points[:, :3].prod(axis=1)
    if place == "objective":
        H += 50 * scale * ReLU(x.sum() - 2)
        expected += 50 * scale * np.maximum(points.sum(axis=1) - 2, 0)
    else:
        H += Const(Abs(x.sum() - 2) <= 1)
        kept = np.abs(points.sum(axis=1) - 2) <= 1
        points, expected = points[kept], expected[kept]
    model = H.compile()
    assert max(len(block.rows.coef) for block in model._compiled.program.blocks) >= len(weights)
    energies = model.to_bqm().energies([model.encode({x: point}) for point in points])
    np.testing.assert_allclose(energies, expected, atol=1e-6 * scale)
