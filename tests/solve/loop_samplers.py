"""Samplers that remember what they were sent, and small models to send them."""

import dimod
import neal
import numpy as np

from qdsl import Binary, Const, Distance, OneHot


class Spy(dimod.ComposedSampler):
    """It raises ``error`` at call number ``fails_at``."""

    children = parameters = properties = None

    def __init__(self, child=None, fails_at=None, error=None):
        child = child or neal.SimulatedAnnealingSampler()
        self.children, self.parameters, self.properties = [child], child.parameters, {}
        self.sent, self.answers, self.fails_at, self.error = [], [], fails_at, error

    def __deepcopy__(self, memo):
        return self

    def sample(self, bqm, **arguments):
        self.sent.append(bqm.copy())
        if len(self.sent) == self.fails_at:
            raise self.error
        self.answers.append(self.child.sample(bqm, **arguments))
        return self.answers[-1]


class Idle(dimod.Sampler):
    """It returns zeros, so many times."""

    parameters = properties = {}  # noqa: RUF012

    def __init__(self, reads=1):
        self.reads = reads

    def sample(self, bqm):
        bits = np.zeros((self.reads, len(bqm)), dtype=np.int8)
        return dimod.SampleSet.from_samples_bqm((bits, bqm.variables), bqm)


QUICK = {"num_reads": 5, "num_sweeps": 50, "seed": 0}


def knapsacks(scale=1.0, items=30):
    random = np.random.default_rng(0)
    x, use = Binary("x", shape=items), random.integers(1, 500, (3, items))
    worth = scale * (use.mean(axis=0) + random.integers(1, 200, items))
    return x, (-worth @ x + Const(use @ x <= use.sum(axis=1) // 2, "room")).compile()


def blobs(points, clusters):
    """The model, and the objective of the clusters that the points were drawn from."""
    random = np.random.default_rng(0)
    labels = random.permutation(points) % clusters
    X = 8 * np.column_stack([labels % 2, labels // 2]) + random.normal(0, 0.5, (points, 2))
    q = Binary("q", shape=(points, clusters))
    model = (Distance(X, q, normalize=True) + Const(OneHot(q))).compile()
    return model, model.decode({q: np.eye(clusters)[labels]}).best.objective


def ising(bqm):
    fields, (_, _, couplings), _ = bqm.change_vartype("SPIN", inplace=False).to_numpy_vectors()
    return np.append(fields, couplings)
