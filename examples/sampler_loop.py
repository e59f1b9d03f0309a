"""Sixty jobs on five machines: neal on one QUBO, on a tightened one, on a tuned one, and in the loop."""

import dimod
import neal
import numpy as np

from qdsl import Binary, Const, OneHot

random = np.random.default_rng(0)
cost, hours = random.integers(10, 50, (60, 5)), random.integers(5, 26, (60, 5))
x = Binary("x", shape=cost.shape)
H = (cost * x).sum() + Const(OneHot(x), "one machine") + Const((hours * x).sum(axis=0) <= 170, "hours")
model, sampler = H.compile(), neal.SimulatedAnnealingSampler()
effort = {"seed": 0, "num_sweeps": 200}

optimum = model.solve("highs").best
results = {
    "one QUBO": model.solve(sampler, num_reads=100, **effort),
    "tightened": model.tighten(incumbent=optimum).solve(sampler, num_reads=100, **effort),
    "tuned": model.tune(sampler, calls=20, **effort).solve(sampler, num_reads=100, **effort),
    "in the loop": model.solve(sampler, calls=40, num_reads=10, **effort),
    "noise in the loop": model.solve(dimod.RandomSampler(), calls=40, num_reads=10, seed=0),
}
gaps = {name: each[0].objective / optimum.objective - 1 for name, each in results.items() if each[0].feasible}
for name in results:
    print(f"{name:18}", f"{gaps[name]:.1%} above the optimum" if name in gaps else "nothing feasible")

figure = results["in the loop"].history.plot()
figure.axes[0].axhline(optimum.objective, color="0.3", linestyle=":", linewidth=1)
figure.savefig("sampler_loop.png", dpi=120)
