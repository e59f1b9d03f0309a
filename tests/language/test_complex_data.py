"""Complex data are refused wherever they enter, with a way to write them as real."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import sparse

from qdsl import Binary, Const, Distance, Function, Integer, Lookup, Placeholder, QdslError, Real, ReLU

x, n, c = Binary("x", shape=3), Integer("n", 0, 2), np.array([1j, 2, 3 - 1j])
MODEL = (Placeholder("p") * x.sum() + Const(x.sum() == 1, "one")).compile()


@pytest.mark.parametrize(
    "write",
    [
        lambda: 1j * n,
        lambda: c @ x,
        lambda: c.astype(object) @ x,
        lambda: x * [1, 1j, n],
        lambda: x * pd.Series(c),
        lambda: sparse.diags_array(c) @ x,
        lambda: x == c.real.astype(complex),
        lambda: ReLU(n, slope=1j),
        lambda: Lookup(c, n),
        lambda: Distance(c, Binary("q", shape=(3, 2))),
        lambda: Real("r", 0, 1j, steps=3),
        lambda: Const(n == 1, weight=1j),
        lambda: MODEL.bind(p=1j),
        lambda: MODEL.reweight({"one": 1j}),
        lambda: Function(n, lambda m: np.exp(1j * m), 0.1).compile(),
        lambda: Function(n, sympy.exp(sympy.I * sympy.Symbol("m")), 0.1).compile(),
    ],
)
def test_the_error_shows_the_real_form(write):
    with pytest.raises(QdslError, match=r"not complex.*A\.real @ x - b\.real"):
        write()
