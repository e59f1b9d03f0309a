"""Small models whose files and answers are kept as a release gave them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sympy

from qdsl import (
    Abs,
    Binary,
    Const,
    Distance,
    Function,
    Huber,
    Integer,
    Max,
    Min,
    OneHot,
    Piecewise,
    PiecewiseLinear,
    Placeholder,
    QLoss,
    Real,
    ReLU,
    Spin,
)

T = 1_700_000_000


class Case(NamedTuple):
    H: Any
    then: Callable = lambda model: model  # what is done to the model before it is saved
    feed: dict | None = None  # for the placeholders that are saved unbound
    given: bool = False  # every weight is the user's


class DeadZone(PiecewiseLinear):
    def __init__(self, m, width, **options):
        super().__init__(m, breakpoints=[-width, width], slopes=[-1, 0, 1], **options)


a, b, c = map(Binary, "abc")
x, q, s = Binary("x", shape=3), Binary("q", shape=(2, 3)), Spin("s", shape=4)
n, k, w = Integer("n", -2, 5), Integer("k", 0, 2, shape=2), Real("w", -1, 2, steps=6)
t, u = Integer("t", T, T + 7), Integer("u", T, T + 7)
lam, p = Placeholder("lam"), Placeholder("p", shape=2, upper=3)
m, cost = x @ [1, 2, -2], x @ [-3, -1.5, -2.25]
most = {Spin("g", shape=64)[4:]: np.resize([1, -1], 60)}
points = [[0, 0], [3, 4], [6, 8]]
priced = lam * Const(OneHot(x), "one") + p[0] * ReLU(m - p[1]) + cost
limited = Const(x @ [1, 2, 2] <= p[0]) + p[1] * a - a + cost
packed = cost + Const(x @ [2, 3, 4] <= 6, "cap") + 2 * ReLU(m - 1, label="over")


def encoded(encoding, **options):
    number = Integer("n", -1, 4, encoding=encoding, **options)
    return Case((number - 1.8) ** 2 + a * number + Const(number + a >= 1))


CASES = {
    # Encodings
    "binary": encoded("binary"),
    "unary": encoded("unary"),
    "one_hot": encoded("one_hot"),
    "domain_wall": encoded("domain_wall"),
    "bounded": encoded("bounded", max_coefficient=2),
    "array_bounds": Case(Integer("n", [0, -3, 2], [2, 1, 2], shape=3) @ [1, -2, 3]),
    "reals": Case((Real("r", -1, 2) - 0.4) ** 2 + Real("v", 0.5, 1.2, bits=2)),
    "spins": Case(s[:-1] @ s[1:] - 0.5 * s[0] + a * s[3]),
    "unmentioned": Case(q[0, 1] - q[1, 2] - k[1]),
    # Atoms, and their forms
    "relu": Case(cost + 3 * ReLU(m, slope=2, threshold=1)),
    "relu_wolfe": Case(cost + ReLU(m - 1, method="wolfe")),
    "relu_weight": Case(cost + 4 * ReLU(m - 1, weight=1.5), given=True),
    "relu_bits": Case(cost + ReLU(x @ [1.1, 2.3, -2.9], bits=2)),
    "relu_off_grid": Case(cost + ReLU(x @ [np.pi, np.e, -np.sqrt(7)])),
    "relu_concave": Case(-cost - 4 * ReLU(m - 1)),
    "relu_product": Case(cost + s[0] * ReLU(m - 1)),
    "relu_array": Case(ReLU(k + a - [1, 2]) @ [3, 2] - 2 * k.sum() - a),
    "relu_nested": Case(cost + 2 * ReLU(Abs(m) - 1)),
    "abs_split": Case(Abs(w) + (w - 1.5) ** 2),
    "abs_wolfe": Case(cost + Abs(m, method="wolfe")),
    "extrema": Case(Max(m, s[0], a) - 2 * Min(x[0], w)),
    "clip": Case(np.clip(n, 0, 3) - 0.4 * n),
    "piecewise": Case(Piecewise(n, [-2, 0, 2, 5], [1, -1, 2, -3])),
    "subclass": Case(DeadZone(n, 1) - n / 2),
    "huber": Case(Huber(w + a, 1) - w - a / 4),
    "huber_concave": Case(n - Huber(n, 2)),
    "qloss": Case(QLoss(w, -0.5) + w),
    "function": Case(Function(n, np.cos, tolerance=1e-9)),
    "function_sympy": Case(Function(w, sympy.exp(sympy.Symbol("z")), tolerance=0.2) - 2 * w),
    "distance": Case(Distance(points, Binary("g", shape=(3, 2))) + Const(OneHot(Binary("g", shape=(3, 2))))),
    "distance_spins": Case(Distance(points, s[:3], "cityblock", normalize=True)),
    "pairwise": Case(Distance(np.arange(64) % 3, Spin("g", shape=64)), lambda model: model.fix(most)),
    # Products
    "products": Case(3 * x.prod() - 2 * x[0] * x[1] * a - a * b * c * x[2] + cost / 2),
    "parity": Case(s.prod() + 0.5 * s[0]),
    "powers": Case(k[0] ** 3 - 3 * k[0] * k[1] + (k[1] - 1) ** 4),
    # Conditions
    "equal": Case(cost + Const(m == 1)),
    "unequal": Case((n - 2) ** 2 + a / 2 + Const(n + a != 2)),
    "between": Case(cost + Const(x @ [2, 3, 4] <= 6) + Const(x @ [2, 3, 4] >= 3)),
    "strict": Case(w - n + Const(n < 4) + Const(w > 0)),
    "at_most_one": Case(cost + Const(x.sum() <= 1) + Const(x[0] <= a) + a),
    "one_hots": Case((q * [[3, 1, 2], [2, 1, 4]]).sum() + Const(OneHot(q)) + Const(q.sum(axis=0) <= 1)),
    "table": Case(-q.sum() + Const(q <= x) + 1.5 * x[0]),
    "decimals": Case(cost + Const(x @ [0.1, 0.2, 0.7] == 0.3)),
    "thirds": Case(cost + Const(0.3333333333 * x.sum() == 1) + Const(0.6666666667 * x.sum() <= 2)),
    "off_grid": Case(cost + Const(x @ [np.pi, np.e, np.sqrt(7)] <= 6)),
    "quadratic": Case(cost + Const(x[0] * x[1] == 0) + Const(x[1] * x[2] == a) - a / 4),
    "atom_in_condition": Case(cost + Const(Abs(m) >= 2)),
    "always_true": Case(cost + Const(x.sum() <= 5) + Const(True)),
    "shared_label": Case(cost + sum(Const(x[i] + x[i + 1] <= 1, "apart") for i in range(2))),
    "penalty": Case(cost + 5 * Const((x.sum() - 1) ** 2), given=True),
    "given_weights": Case(-q.sum() + Const(OneHot(q), weight=[0.5, 3]) + 2 * Const(n <= 2) - n, given=True),
    "given_kinds": Case(cost + 2 * Const(m != 1) + 3 * Const(x @ [0.2, 0.3, 0.4] < 0.6), given=True),
    # What is done to a model
    "unbound": Case(priced, feed={"lam": 7.5, "p": [2, 1]}),
    "bound": Case(priced, lambda model: model.bind(lam=7.5, p=[2, 1])),
    "half_bound": Case(priced, lambda model: model.bind(p=[3, 0]), feed={"lam": 6}),
    "unbound_limit": Case(limited, feed={"p": [3, 0.5]}),
    "bound_fraction": Case(limited, lambda model: model.bind(p=[2.5, 2])),
    "fixed": Case(packed + n * x[0], lambda model: model.fix({x[1]: 1, n: 3})),
    "reweighted": Case(packed, lambda model: model.reweight({"cap": 0.5, "over": 9}), given=True),
    "quantized": Case(packed, lambda model: model.quantize(12, seed=0)),
    "quantized_fixed": Case(cost + Const(OneHot(x)), lambda model: model.fix({x[0]: 0}).quantize(5, seed=1)),
    # Labels
    "odd_names": Case(
        Binary((1, ("a", 2.5)))
        - 2 * Binary(7) * Binary(b"\xff")
        + 3 * Binary(frozenset("abc"))
        - Binary(-0.5)
    ),
    "odd_text": Case(
        Binary('naïve "β"\n', shape=2) @ [1, -1]
        - Integer(("n", 1), 0, 2)
        + Binary("n.bit0")
        + Const(Integer("n", 0, 2) >= 1, "größe ≥ 1\t*")
    ),
    "hashed": Case(cost + Const(x @ [1 / 3, 2 / 3, 1] <= 1) + ReLU(q.ravel() @ np.arange(6) + m / 3 - 12)),
    # Far from 1
    "timestamps": Case((T - t) + 2 * (u - T) + Const(u - t >= 2) + Const(t >= T + 1)),
    "big_m": Case(-k.sum() + 3 * a + Const(k <= 1e6 * a)),
    "money": Case(x @ [-1_250_000.25, -999_999.99, -0.05] + Const(x @ [4e8, 6e8, 2e8] <= 8e8)),
    "tiny": Case(1e-9 * cost + Const(x @ [1e-7, 2e-7, 3e-7] <= 4e-7)),
    "float32": Case(x @ np.float32([-0.1, -0.7, -0.3]) + Const(x @ np.float32([0.5, 0.25, 1.5]) <= 1.75)),
}

# The release's answers for these were wrong or rounded. Only their labels and bits are kept.
MISJUDGED = {
    "scaled_timestamp": Case(T - t + Const(0.1 * (t - T) <= 0.3)),
    "timestamp_product": Case((u - T - 3) * (t - T - 4)),
    "timestamp_product_condition": Case(Const((u - T - 3) * (t - T - 4) <= 2)),
    "timestamp_atoms": Case(ReLU(t - T - 3) + Abs(0.5 * (u - t) + 1) + Const(t + 0.5 <= T + 6)),
    "float32_tenths": Case(-x[:2].sum() + Const(x[:2] @ np.float32([0.1, 0.1]) <= 0.2)),
    "switched_off": Case(50 * a - n + Const(0.1 * n <= 1e9 * a)),
}


def labelled():
    """Terms whose default labels are kept, most of them too long to be their own text."""
    y, z = Binary("y", shape=12), Binary("z", shape=(3, 4))
    data = np.arange(12) % 5 + 1
    return [
        Const(y @ data <= 20),
        Const(data @ y >= 3),
        Const(y @ (data / 10) == 1.1),
        Const(y @ np.float32(data / 10) <= 1.5),
        Const(y @ np.uint8(data) < 9),
        Const(np.float32(0.1) * n <= np.float32(0.3)),
        Const(np.float16(0.1) * n <= 0.25),
        Const(sum(int(each) * bit for each, bit in zip(data, y, strict=True)) != 7),
        Const(sum(0.1 * i * y[i] for i in range(12)) > 0.5),
        Const(np.sum([y[0], y[1], y[2]]) <= 1),
        Const(np.dot(data, y) <= 20),
        Const(np.einsum("ij,j->i", z, data[:4]) <= [3, 4, 5]),
        Const((z * data.reshape(3, 4)).sum(axis=0) <= 6),
        Const(y[::3] + 3 >= z.T @ [1, 2, 3]),
        Const(np.cumsum(y)[[3, 7]] >= 1),
        Const(np.roll(y, 1) + y <= 1),
        Const(np.concatenate([y[:2], z[0]]).mean() <= 0.5),
        Const(np.stack([y[:4], z[1]]).sum(axis=0) == 1),
        Const(y[data > 3].sum() == 2),
        Const(OneHot(z, axis=0)),
        Const(OneHot(z.reshape(2, 6)[:, 1:])),
        Const(a * a + a * b * a == 1),
        Const((a + b) * (a + c) * (1 - a) == 0),
        Const(np.prod(1 - x) == 0),
        Const(s[0] * s[0] * s[1] == 1),
        Const((y @ data - 7) ** 2),
        Const(0.3333333333 * x.sum() <= 0.6666666667),
        Const(Binary("a_name_that_is_long_enough") + Binary("and_another_that_is_longer_still") == 1),
        Const(t - u + 1e-3 * (t - T) >= 1),
        Const((t - T - 3) ** 2 <= 4),
        Const(n / 3 + p[0] <= 2),
        ReLU(y @ data - 9, bits=3, weight=2.5),
        ReLU(y @ np.float32(data / 10), slope=np.float32(0.1), threshold=1 / 3),
        ReLU((u - T - 3) * (t - T - 4)),
        Abs(z @ data[:4] - [1, 2, 3], method="wolfe").sum(),
        Max(y @ data, z.sum(), 4) + np.minimum(y[:2], z[0, :2]).sum() + z.max(),
        Piecewise(y @ data, np.arange(8), np.arange(8) ** 2),
        Huber(y @ data / 7, 0.5) + QLoss(y @ data / 9, -1),
        Function(n / 3, np.sin, tolerance=0.01),
        Distance(np.arange(24).reshape(12, 2) / 7, Spin("g", shape=12)),
    ]
