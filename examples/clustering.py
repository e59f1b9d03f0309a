"""Cluster the iris flowers with the one-hot QUBO of Kumar et al., and compare with k-means."""

import matplotlib.pyplot as plt
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

from qdsl import Binary, Const, Distance, OneHot

iris = load_iris()
X, K = iris.data, 3

q = Binary("q", shape=(len(X), K))
model = (Distance(X, q) + Const(OneHot(q))).compile()
print(model, model.precision(bits=6), sep="\n\n")

best = model.solve(seed=0).best
labels = {"QUBO": best[q].argmax(axis=1), "k-means": KMeans(K, n_init=10, random_state=0).fit_predict(X)}

# The QUBO minimises distances within clusters, which is close to inertia but not the same.
inertia = {
    name: sum(((X[each == a] - X[each == a].mean(axis=0)) ** 2).sum() for a in range(K))
    for name, each in labels.items()
}
print(f"\nfeasible: {best.feasible}")
print(f"inertia: QUBO {inertia['QUBO']:.2f}, k-means {inertia['k-means']:.2f}")

figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, (name, each) in zip(axes, labels.items(), strict=True):
    for a in sorted(range(K), key=lambda a: X[each == a, 2].mean()):  # so that colours match
        ax.scatter(*X[each == a, 2:].T, s=18)
    ax.set(title=f"{name}: inertia {inertia[name]:.2f}", xlabel=iris.feature_names[2])
axes[0].set_ylabel(iris.feature_names[3])
figure.savefig("clustering.png")
print("saved clustering.png")
