"""Models whose derivations between them show every kind of line."""

import networkx
import numpy as np
import pandas as pd

from qdsl import (
    Abs,
    Binary,
    Choice,
    Const,
    Distance,
    Huber,
    Indicator,
    Integer,
    Lookup,
    Machine,
    Max,
    OneHot,
    Placeholder,
    QLoss,
    Real,
    ReLU,
    Spin,
)

ODD = [
    r"<b>&$\alpha_1^{%#",
    "two\nlines\tand\x07",
    "東京都千代田区の倉庫と配送センター",
    'é ü ß ø Ł ą λ Ω 🙂 "a|b" ~',
    "W" * 200,
    "W" * 199 + "x",
    "} \\\\ \\end{aligned} \\input{x}",
    ("a", 1),
    7,
]


def data(*shape):
    return np.random.default_rng(0).integers(1, 9, size=shape) * 1.0


def relu():
    return ReLU(-Real("m", -2, 2, steps=16), method="wolfe", label="f").compile()


def clustering():
    q = Binary("q", shape=(4, 3))
    return (Distance(data(4, 2), q) + Const(OneHot(q), "one")).compile()


def two_clusters():
    return Distance(data(5, 2), Spin("s", shape=5)).compile()


def knapsack():
    x = Binary("x", shape=8)
    return (-(x @ data(2, 8)[1]) + Const(x @ data(8) <= 17, "load")).compile()


def regression():
    w = Real("w", -1, 1, shape=3, steps=4)
    return (Abs(data(5, 3) @ w - data(5), label="miss").sum() + 0.5 * Abs(w, label="L1").sum()).compile()


def roster():
    cost = pd.DataFrame(data(3, 2), ["north", "south", "east"], ["day", "night"])
    works = Binary("works", index=cost.index, columns=cost.columns)
    rules = Const(works.sum(axis=0) >= 2, "cover") + Const(works.loc["north", "night"] == 0, "rest")
    return ((cost * works).sum() + rules).compile()


def encodings():
    n, u = Integer("n", 0, 4, shape=2, encoding="one_hot"), Integer("u", 1, 6, encoding="domain_wall")
    return (n.sum() * u + Integer("far", 10**6, 10**6 + 9) * Integer("k", 0, [2, 5], shape=2).sum()).compile()


def cubic():
    x = Binary("x", shape=5)
    return (x[0] * x[1] * x[2] - 2 * x[1] * x[2] * x[3] * x[4] + Spin("s", shape=4).prod()).compile()


def logic():
    on, n, paint = Binary("on"), Integer("n", 0, 9), Choice("paint", ["red", "green", "blue"])
    cost = Lookup([3, 1, 4], paint) + n % 4 + 2 * Indicator(n >= 6, label="high")
    return (cost + Const(on.implies(n >= 3) & (on | (paint == "red")), "rule")).compile()


def curves():
    n, k = Integer("n", -4, 4), Integer("k", 0, 3)
    return (Huber(n + k, 2) + QLoss(n - k, -1) - Max(n, k) + Abs(n - 1) * k).compile()


def chain():
    x, edges = Binary("x", shape=9), np.array([[0, 0, 1, 2, 3, 4, 5, 2], [3, 5, 8, 7, 6, 8, 7, 4]])
    rules = Const(x[1:] + x[:-1] <= 1, "apart") + Const(x[edges[0]] + x[edges[1]] >= 1, "cover")
    return (x.sum() + rules).compile()


def tightened():
    x, y = Binary("x", shape=6), Integer("y", 0, 9, shape=2)
    rules = Const(x[:4].sum() >= 1, "row") + Const(y[0] == y[1] + 3, "tie") + Const(x[4] + x[5] == 2, "both")
    H = x @ [40, 50, 30, 60, 1, 1] + y.sum() + rules
    return H.compile().tighten("feasible", incumbent={x: [0, 0, 1, 0, 1, 1], y: [3, 0]})


def trial():
    return ReLU(-Real("u", -2, 2, steps=8), method="wolfe", t_bits=2, z_max=1, weight=1, label="f").compile()


def waiting():
    n, M, delta = Integer("n", -4, 4), Placeholder("M"), Placeholder("delta")
    return (ReLU(n + Binary("b"), weight=M) + Huber(n, delta) + n / (delta + 1)).compile()


def quantized():
    return clustering().quantize(8, seed=0)


def chained():
    x, chip = Binary("x", shape=3), Machine("chip", 8, graph=networkx.cycle_graph(4))
    model = (x @ [0.37, -1, -2] + Const(x.sum() <= 1, "cap")).compile()
    return model.quantize(chip, 0, embedding={"x[0]": [0, 1], "x[1]": [2], "x[2]": [3]})


def unbound():
    x, p = Binary("x", shape=4), Placeholder("p", lower=0, upper=3)
    return (p * ReLU(x.sum() - p) + p * Const(x[0] == x[1], "same")).compile()


def clashing():
    """The user has every letter that the derivation would like."""
    letters = [*"mtfzHMbsijkdawg", "z1", "lambda", "λ", "slack", "H1", "sigma"]
    total, x = sum(map(Binary, letters)), Integer("x", 0, 5, shape=4)
    return (ReLU(total - 3, method="wolfe") + Const(x @ data(4) <= 30) - x.sum()).compile()


def odd_labels():
    bits, table = (
        [Binary(each) for each in ODD],
        Integer(ODD[0] + "n", 0, 2, index=pd.Index(ODD, tupleize_cols=False)),
    )
    rules = Const(sum(bits) <= 3, ODD[2]) + Const(table[4] + table[5] >= 1, ODD[6])
    return (ReLU(table.sum() - 4, label=ODD[3]) + Integer(ODD[4] + "!", 0, 5) * table[2] + rules).compile()


def constant():
    return (0 * Binary("x") + 1.5).compile()


MODELS = [
    relu,
    clustering,
    two_clusters,
    knapsack,
    regression,
    roster,
    encodings,
    cubic,
    logic,
    curves,
    chain,
]
MODELS += [tightened, trial, waiting, quantized, chained, unbound, clashing, odd_labels, constant]
