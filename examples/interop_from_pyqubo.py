"""Bring a PyQUBO Hamiltonian in, and add a ReLU charge for overweight."""

import pyqubo

from qdsl import Binary, ReLU, from_pyqubo

values, weights = [10, 7, 6, 4], [5, 4, 3, 2]

items = pyqubo.Array.create("x", 4, "BINARY")
existing = -items.dot(values) + 20 * pyqubo.Constraint(items[0] * items[1], "rivals")

x = Binary("x", shape=4)  # the same labels, so the same variables
H = from_pyqubo(existing) + 3 * ReLU(x @ weights - 8)

best = H.compile().solve(seed=0).best
print(f"take {best[x]} for {best.objective:g}")
