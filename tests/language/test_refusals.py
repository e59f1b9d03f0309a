"""What cannot work on an expression names what does."""

import math

import numpy as np
import pandas as pd
import pytest

from qdsl import Binary, Choice, Const, Indicator, Integer, Lookup, OneHot, QdslError
from qdsl.testing import check

n, m, x, b = Integer("n", 0, 2), Integer("m", 0, 2), Integer("x", 0, 2, 3), Binary("b", 2)
frame = pd.DataFrame({"u": [4.0, 5, 6]}, index=list("abc"))
NAMES = {"n": n, "m": m, "x": x, "b": b, "c": Choice("c", list("abc")), "p": n >= 1, "q": m <= 1, "v": x >= 1}
NAMES |= {"data": frame.u.to_numpy(), "frame": frame, "np": np, "math": math, "OneHot": OneHot}

ADVICE = {
    "Lookup": "data[n]; data[c]; np.eye(3)[0, n]; [4, 5, 6][n]; np.take(data, n); np.take(x, n); frame.u[n]; "
    "frame.loc[c, 'u']; np.choose(n, [1, 2, 3]); n * {1: 2}; frame.u.isin(x)",
    r"np\.where": "data[v]; frame[v]; frame.loc[v]; frame.u.where(v); x[v]; n if p else m",
    r"solution\[e\]": "int(n); float(n); range(n); f'{n:.2f}'; np.int64(n); np.where(v)",
    "Function": "math.exp(n); np.sqrt(n); 2**n",
    "//": "np.floor(n / 2); math.ceil(n / 2); round(n); n >> 1",
    r"2\*\*k": "n << 1",
    "implies": "p >> q; b[0] >> b[1]",
    r"\.size": "len(n); len(v)",
    r"np\.stack\(\w+\)\.any": "np.any([p, q]); np.all([b, b]); any([p, q]); np.logical_or.reduce([p, q])",
    "Indicator": "v.sum(); sum([p, q]); p % 2; range(p); [1, 2][p]; OneHot([p, q]); x[:n]; v.max()",
    "Max": "max(n, m); min(x); np.fmax(n, m)",
    r"np\.isin": "n in [1, 2]; n + {1, 2}",
    "Choice": "n + 'a'; n < 'a'",
    "Piecewise": "np.interp(n, [0, 1], [0, 1])",
    "filled": "np.ma.array(data) / x",
}


@pytest.mark.parametrize(
    ("source", "advice"), [(each, advice) for advice, many in ADVICE.items() for each in many.split("; ")]
)
def test_the_error_names_what_works(source, advice):
    with pytest.raises(QdslError, match=advice):
        eval(source, dict(NAMES))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("x[5]", IndexError),
        ("data[n]", IndexError),
        ("len(n)", TypeError),
        ("float(n)", TypeError),
        ("range(n)", TypeError),
        ("n + None", TypeError),
        ("list(p)", TypeError),
    ],
)
def test_it_is_still_the_error_that_python_would_raise(source, kind):
    with pytest.raises(kind) as raised:
        eval(source, dict(NAMES))
    assert isinstance(raised.value, QdslError)


@pytest.mark.parametrize(
    "source",
    [
        "np.stack([n >= 1, m <= 1, b[0] == 1]).any(axis=0)",
        "np.stack([n >= 1, (m == 1) | (n == 2)])",
        "~np.stack([(n >= 1) & (m >= 1), b[1] == 0]).all()",
        "np.stack([b == 1, np.stack([n, m]) >= 1], axis=1).any(axis=1)",
        "np.concatenate([b == 1, np.stack([n != m])])[::2]",
        "np.vstack([b == 0, np.stack([n, m]) == 2]).T.ravel()[1:].any()",
        "np.stack([n >= 1, m >= 1]) ^ (b == 1)",
        "np.select([n == 0, m >= 1], [b[0], 0], 1) == 1",
    ],
)
def test_conditions_in_arrays(source):
    condition, ballast = eval(source, dict(NAMES)), 0 * (n + m + b.sum())
    model, counted = (Const(condition) + ballast).compile(), (Indicator(condition).sum() + ballast).compile()
    for point in np.ndindex(3, 3, 2, 2):
        values = {"n": point[0], "m": point[1], "b": np.array(point[2:])}
        expected = eval(source, {"np": np} | values)
        assert model.decode(values)[0].feasible == np.all(expected)
        assert counted.decode(values)[0].objective == np.sum(expected)
    check(Const(condition) + n - m + b.sum())


def test_a_stack_gives_back_its_conditions():
    conditions = [x >= 1, x != 2]
    assert all(a is b for a, b in zip(np.stack(conditions), conditions, strict=True))


def test_picked_binaries_are_binaries():
    for picked in (b[n % 2], np.where(n >= 1, b[0], 1 - b[1]), Lookup([1, 0, 1], n)):
        assert check(Const(picked & (m >= 1)) + n + m + b.sum()).optimum is not None
    with pytest.raises(QdslError, match="other than 0 or 1"):
        x[n] & b[0]
