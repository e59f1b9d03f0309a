"""Bring a dimod model in, and add an Abs term that balances the two sides of a cut."""

import dimod

from qdsl import Abs, Spin, from_dimod

nodes = [(row, column) for row in range(2) for column in range(4)]
edges = [(u, v) for u in nodes for v in nodes if (v[0] - u[0], v[1] - u[1]) in ((0, 1), (1, 0))]
cut = dimod.BQM({}, dict.fromkeys(edges, -0.5), len(edges) / 2, "SPIN")

H = from_dimod(cut) + 2 * Abs(sum(Spin(node) for node in nodes))

best = H.compile().solve(seed=0).best
side = [node for node in nodes if best[Spin(node)] == best[Spin((0, 0))]]
print(f"{side} is cut off by {best.objective:g} edges")
