"""The job shop ft06 (Fisher and Thompson, 1963): six jobs visit six machines, and can all end by time 55.

For machine k, ``NoOverlap(start[machine == k], duration[machine == k])`` says "one step at a time" too.
"""

import numpy as np

from qdsl import Const, Integer

machine = np.array([  # for each job, step by step
    [2, 0, 1, 3, 5, 4], [1, 2, 4, 5, 0, 3], [2, 3, 5, 0, 1, 4],
    [1, 0, 2, 3, 4, 5], [2, 1, 4, 5, 0, 3], [1, 3, 5, 0, 4, 2],
])  # fmt: skip
duration = np.array([
    [1, 3, 6, 7, 3, 6], [8, 5, 10, 10, 10, 4], [5, 4, 8, 9, 1, 7],
    [5, 5, 5, 3, 8, 9], [9, 3, 5, 4, 3, 1], [3, 3, 9, 10, 4, 1],
])  # fmt: skip
horizon = int(duration.sum())

# Model
start = Integer("start", 0, horizon, shape=machine.shape)
end = start + duration
a, b = np.nonzero(np.triu(machine.reshape(-1, 1) == machine.ravel(), 1))  # steps that share a machine
H = end[:, -1].max() + Const(end[:, :-1] <= start[:, 1:], "steps in order")
H += Const((end.take(a) <= start.take(b)) | (end.take(b) <= start.take(a)), "one step at a time")
best = H.compile().solve("highs").best
schedule = best[start]

# Report
print(schedule, f"Makespan: {best.objective:.0f}", sep="\n")
