"""Best-subset regression: least squares with at most three of eight coefficients, each in tenths."""

import numpy as np

from qdsl import Const, Real

rng = np.random.RandomState(0)
X = rng.randint(-3, 4, size=(20, 8))
y = (X @ [1.5, 0, 0, -2, 0.3, 0, 0.8, 0] + rng.normal(0, 0.5, size=20)).round(1)

# Model
w = Real("w", -3, 3, shape=8, steps=60)
H = ((X @ w - y) ** 2).sum() + Const(np.count_nonzero(w) <= 3, "three at most")
best = H.compile().solve(seed=0).best
coefficients = best[w]

# Report
print(coefficients, f"Squared error: {best.objective:.2f}", sep="\n")
