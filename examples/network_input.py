"""Find the input that maximises a small trained ReLU network, and check it by enumeration."""

import itertools

import numpy as np
from sklearn.neural_network import MLPRegressor

from qdsl import Binary

rng = np.random.default_rng(0)
inputs = np.array(list(itertools.product([0, 1], repeat=12)))
seen = inputs[rng.choice(len(inputs), 400, replace=False)]
score = seen @ rng.normal(size=12) - 0.5 * (seen.sum(axis=1) - 5) ** 2 + 2 * seen[:, 0] * seen[:, 1]

mlp = MLPRegressor(
    hidden_layer_sizes=(6, 3), solver="lbfgs", alpha=1.0, tol=1e-2, max_iter=5000, random_state=0
)
mlp.fit(seen, score)

# Rounded weights put each neuron on a grid, and the QUBO is then exact.
layers = [(W.round(1), b.round(1)) for W, b in zip(mlp.coefs_, mlp.intercepts_, strict=True)]


def network(values):
    """The same code runs on numbers and on variables."""
    for W, b in layers[:-1]:
        values = np.maximum(values @ W + b, 0)
    W, b = layers[-1]
    return values @ W[:, 0] + b[0]


x = Binary("x", shape=12)
model = (-network(x)).compile()
print(model, end="\n\n")

best, outputs = model.solve(seed=0).best, network(inputs)
print(f"QUBO:        {best[x]} gives {-best.objective:.3f}")
print(f"enumeration: {inputs[outputs.argmax()]} gives {outputs.max():.3f}")
