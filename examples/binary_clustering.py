"""Two clusters need one spin per point and no constraint. Splitting again gives more."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from qdsl import Distance, Spin

X, _ = make_blobs(400, centers=[(-6, -2), (-6, 2), (6, -2), (6, 2)], cluster_std=0.9, random_state=0)


def split(points):
    s = Spin("s", shape=len(points))
    return Distance(points, s).compile().solve(seed=0).best[s] > 0


def inertia(labels):
    return sum(((X[labels == a] - X[labels == a].mean(axis=0)) ** 2).sum() for a in np.unique(labels))


print(Distance(X, Spin("s", shape=len(X))).compile(), end="\n\n")

halves = split(X).astype(int)
quarters = 2 * halves
for side in (0, 1):
    quarters[halves == side] += split(X[halves == side])

ratios = []
figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, labels, K in zip(axes, (halves, quarters), (2, 4), strict=True):
    kmeans = KMeans(K, n_init=10, random_state=0).fit(X).inertia_
    ratios.append(inertia(labels) / kmeans)
    print(f"{K} clusters: inertia {inertia(labels):.1f}, k-means {kmeans:.1f}")
    ax.scatter(*X.T, c=labels, s=10, cmap="tab10", vmin=0, vmax=9)
    ax.set_title(f"{K} clusters: {ratios[-1]:.3f} × the inertia of k-means")
figure.savefig("binary_clustering.png")
print("saved binary_clustering.png")
