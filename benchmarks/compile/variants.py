"""What a new weight or a placeholder's value costs, as a share of compiling and exporting afresh.

python benchmarks/compile/variants.py

"First" is the first such export from a compiled model, and "later" the third. Each is the best of three.
"""

import time
from functools import partial

import numpy as np

from qdsl import Abs, Binary, Const, Distance, OneHot, Placeholder, Real

random = np.random.default_rng(0)
points, cities = random.normal(size=(1000, 2)), random.integers(1, 99, (50, 50))
X, use = random.normal(size=(500, 100)), random.integers(1, 1000, (5, 500))
u, v = random.integers(20_000, size=(2, 100_000))


def clustering(weight):
    q = Binary("q", shape=(len(points), 6))
    return Distance(points, q) + Const(OneHot(q), "rule", weight=weight)


def tour(weight):
    x = Binary("x", shape=cities.shape)
    length = ((x @ cities) * np.roll(x, -1, axis=0)).sum()
    return length + Const(OneHot(x), "rule", weight=weight) + Const(OneHot(x, axis=0))


def knapsacks(weight):
    x = Binary("x", shape=use.shape[1])
    return Const(use @ x <= use.sum(axis=1) // 2, "rule", weight=weight) - use.sum(axis=0) @ x


def independent_set(weight):
    x = Binary("x", shape=20_000)
    return Const(x[u[u != v]] + x[v[u != v]] <= 1, "rule", weight=weight) - x.sum()


def lasso(strength):
    w = Real("w", -2, 2, steps=254, shape=X.shape[1])
    return ((X @ w - X[:, 0]) ** 2).sum() + strength * Abs(w).sum()


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(H, change, export):
    model = H(Placeholder("p") if change == "bind" else 1000).compile()

    def varied(value):
        return getattr(model.bind(p=value) if change == "bind" else model.reweight({"rule": value}), export)()

    full = seconds(lambda: getattr(H(2000).compile(), export)())
    first, _, later = (seconds(partial(varied, value)) for value in (2000, 2500, 3000))
    return full, first, later


if __name__ == "__main__":
    print("| Model | Change | Export | Afresh | First | Later |\n|---|---|---|--:|--:|--:|")
    changes = [(each, "reweight") for each in (clustering, tour, knapsacks, independent_set)]
    for H, change in [*changes, (clustering, "bind"), (lasso, "bind")]:
        for export in ("to_arrays", "to_bqm"):
            full, first, later = np.min([measure(H, change, export) for _ in range(3)], axis=0)
            figures = f"{full:.2g} s | {first / full:.2f} | {later / full:.2f}"
            print(f"| {H.__name__} | {change} | {export} | {figures} |")
