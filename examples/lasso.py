"""A lasso on the diabetes data. Abs of a lone variable needs no penalty, so its zeros are exact."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso

from qdsl import Abs, Real

data = load_diabetes()
A, b = data.data / data.data.std(axis=0), (data.target - data.target.mean()) / data.target.std()
alpha = 0.05

w = Real("w", -0.5, 0.5, shape=10, steps=200)
H = ((A @ w - b) ** 2).mean() / 2 + alpha * Abs(w).sum()
model = H.compile()
print(model, model.derivation(), sep="\n\n")

best = model.solve(seed=0).best
reference = Lasso(alpha, fit_intercept=False, tol=1e-10).fit(A, b).coef_
optimum = np.mean((A @ reference - b) ** 2) / 2 + alpha * np.abs(reference).sum()

print(f"\n{'feature':8}{'QUBO':>8}{'scikit-learn':>14}")
for name, ours, theirs in zip(data.feature_names, best[w], reference + 0.0, strict=True):
    print(f"{name:8}{ours:8.3f}{theirs:14.3f}")
print(f"objective {best.objective:.6f}, against {optimum:.6f} off the grid")
