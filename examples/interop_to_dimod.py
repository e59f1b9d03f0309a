"""Hand one model to dimod twice: as a BQM for an annealer, and as a CQM with its constraint intact."""

import dimod

from qdsl import Const, Integer

n = Integer("n", 0, 3, shape=2)
model = (-n @ [5, 4] + Const(n @ [3, 2] <= 7, "capacity")).compile()

best = model.decode(dimod.ExactSolver().sample(model.to_bqm())).best
print(f"BQM: {best[n]} for {best.objective:g}")

first = dimod.ExactCQMSolver().sample_cqm(model.to_cqm()).filter(lambda row: row.is_feasible).first
print(f"CQM: [{first.sample['n[0]']:g} {first.sample['n[1]']:g}] for {first.energy:g}")
