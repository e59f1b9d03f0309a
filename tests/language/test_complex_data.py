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
        lambda: pd.DataFrame([c, c]) @ x,
        lambda: pd.Series(c).dot(x),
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


@pytest.mark.parametrize(
    ("entry", "dtype", "message"),
    [
        (np.nan, float, r"holds nan at \[0, 1\], labelled"),
        (None, object, r"holds nan at \[0, 1\], labelled"),
        (pd.NA, "Float64", "must be real numbers"),
        ("a", object, "must be real numbers"),
    ],
)
def test_so_is_any_bad_entry_of_a_table_on_the_left(entry, dtype, message):
    with pytest.raises(QdslError, match=message):
        pd.DataFrame([[1, entry, 3], [4, 5, 6]], dtype=dtype) @ x


def test_a_table_on_the_left_may_hold_expressions():
    product = pd.DataFrame([[1, n, 3], [4, 5, 6]]) @ x
    assert sum(product).compile().decode({x: [0, 1, 1], n: 2}).best.objective == 16
