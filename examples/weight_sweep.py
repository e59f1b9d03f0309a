"""A paper's figure: success and time to solution against a penalty's weight, at three precisions."""

import neal
import numpy as np

from qdsl import Binary, Const

x, gain = Binary("x", shape=24), np.triu(np.random.default_rng(0).normal(size=(24, 24)))
model = (Const(x.sum() == 8, "pick eight") - x @ gain @ x).compile()

weights, optimum = np.geomspace(1, 16, 17), model.solve("highs").best.objective
effort = {"num_reads": 500, "num_sweeps": 100, "seed": 0}
swept = model.sweep(
    neal.SimulatedAnnealingSampler(), {"pick eight": weights}, precision=[6, 8, 12], target=optimum, **effort
)
print(swept)
swept.plot().savefig("weight_sweep.png", dpi=120)
