"""Long products collapse as they are built, or are refused before they fill the memory."""

import math
import tracemalloc

import numpy as np
import pytest
from brute import patterns

from qdsl import Binary, Const, SizeError, Spin
from qdsl.testing import check


def peak_of(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("factors", [6, 12])
@pytest.mark.parametrize("spelling", ["array", "shifted array", "loop"])
@pytest.mark.parametrize(("kind", "values"), [(Binary, (0, 1)), (Spin, (-1, 1))])
def test_a_product_of_sums_has_no_more_monomials_than_exist(factors, spelling, kind, values):
    A, z = np.random.default_rng(factors).integers(-2, 3, (factors, 5)), kind("z", shape=5)
    shift = spelling == "shifted array"
    if spelling == "loop":
        H = math.prod(sum(int(c) * each for c, each in zip(row, z, strict=True)) for row in A)
    else:
        H = (A @ z + 1).prod() if shift else (A @ z).prod()
    model, peak = peak_of(H.compile)
    assert peak < 20e6
    assert model.num_variables <= 32
    assert check(H, model).ground_energy == (patterns(5, values) @ A.T + shift).prod(axis=1).min()


@pytest.mark.parametrize(
    "H",
    [Const(Spin("s", shape=16).prod() + Binary("b") == 0), (2 - Binary("x", shape=40)).prod()],
    ids=["spins", "sums"],
)
def test_a_product_too_long_to_expand_is_refused_in_little_memory(H):
    def refused():
        with pytest.raises(SizeError, match="product needs about"):
            H.compile()

    assert peak_of(refused)[1] < 400e6
