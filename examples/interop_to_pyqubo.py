"""Compile one ReLU, and add it to a PyQUBO script that stays as it is."""

import dimod
import pyqubo

from qdsl import Binary, ReLU

values, weights = [10, 7, 6, 4], [5, 4, 3, 2]

overweight = ReLU(Binary("x", shape=4) @ weights - 8).compile().to_pyqubo(compile=False)

x = pyqubo.Array.create("x", 4, "BINARY")
H = -x.dot(values) + 20 * pyqubo.Constraint(x[0] * x[1], "rivals") + pyqubo.Placeholder("fee") * overweight

model, feed = H.compile(), {"fee": 3}
samples = dimod.ExactSolver().sample(model.to_bqm(feed_dict=feed)).truncate(1)
best = model.decode_sampleset(samples, feed_dict=feed)[0]
print(f"take {[best.array('x', i) for i in range(4)]} for {best.energy:g}")
