"""A model of one's own: give jobs to workers, where overtime is allowed but costs extra."""

import itertools

import numpy as np

from qdsl import Binary, Const, OneHot, Placeholder, ReLU

hours = np.array([  # that each worker needs for each job
    [2, 3, 4], [3, 5, 5], [2, 4, 3], [4, 5, 7], [3, 3, 4], [1, 2, 3], [4, 6, 5], [2, 3, 3],
])  # fmt: skip
wage, shift = np.array([20, 18, 17]), 8

x = Binary("x", shape=hours.shape)
load = (hours * x).sum(axis=0)
overtime = ReLU(load - shift, label="overtime")
H = wage @ load + Placeholder("premium") * overtime.sum() + Const(OneHot(x), "one worker per job")

model = H.compile()  # once, for every premium
print(model.bind(premium=10), end="\n\n")

choices = np.array(list(itertools.product(range(3), repeat=len(hours))))
loads = (np.eye(3)[choices] * hours).sum(axis=1)

costs = []
for premium in (0, 2, 10):
    best = model.bind(premium=premium).solve(seed=0).best
    enumerated = (loads @ wage + premium * np.maximum(0, loads - shift).sum(axis=1)).min()
    costs.append((best.objective, enumerated))
    print(
        f"premium {premium:2}: workers {best[x].argmax(axis=1)}, overtime {best[overtime].sum():2.0f} h, "
        f"cost {best.objective:.0f} (least by enumeration: {enumerated:.0f})"
    )
