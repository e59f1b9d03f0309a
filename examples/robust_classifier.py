"""Wrong labels far from the boundary drag a hinge loss along. The q-loss is capped, and ignores them."""

import matplotlib.pyplot as plt
import numpy as np

from qdsl import QLoss, Real, ReLU

rng = np.random.default_rng(0)


def sample(count):
    """Two long bands, one above the other."""
    y = rng.choice([-1, 1], count)
    return np.column_stack([rng.uniform(-4, 4, count), y + rng.normal(0, 0.3, count)]).round(1), y


(X, y), (X_test, y_test) = sample(80), sample(2000)
flipped = np.arange(10)
X[flipped] = (y[flipped, None] * rng.normal([-7, 4], 0.5, (10, 2))).round(1)  # far out on their own side
y[flipped] *= -1

w = Real("w", -2, 2, shape=2, steps=16)
margin = y * (X @ w)
losses = {"hinge": ReLU(1 - margin), "q-loss": QLoss(margin, q=-0.2)}

accuracy = {}
figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.scatter(*X.T, c=y, cmap="coolwarm", s=20)
ax.scatter(*X[flipped].T, s=90, facecolors="none", edgecolors="0.3", label="label flipped")
for (name, loss), style in zip(losses.items(), ("k--", "k-"), strict=True):
    model = (loss.mean() + 0.01 * (w**2).sum()).compile()
    weights = model.solve(seed=0).best[w]
    accuracy[name] = np.mean(np.sign(X_test @ weights) == y_test)
    print(f"{name:6}: {model.num_variables:,} bits, w = {weights}, {accuracy[name]:.1%} right on clean data")
    ends = np.outer([-10, 10], [weights[1], -weights[0]]) / np.linalg.norm(weights)
    ax.plot(*ends.T, style, label=f"{name}: {accuracy[name]:.0%} right on clean data")
ax.set(xlim=(-9, 9), ylim=(-5.5, 5.5))
ax.legend(loc="upper right")
figure.savefig("robust_classifier.png")
print("saved robust_classifier.png")
