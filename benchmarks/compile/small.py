"""Workloads of the size that most models have, and that a loop round a sampler builds again and again."""

import numpy as np
from workloads import Workload, from_sorted, random

from qdsl import Binary, Const, Placeholder, ReLU


class Knapsack(Workload):
    """An equality with a given weight. The two other spellings derive theirs, and have slack bits."""

    def __init__(self, items=30):
        self.worth, self.size = random().integers(1, 100, (2, items))
        self.capacity, self.weight = int(self.size.sum() // 2), 100.0
        self.labels = [f"x[{i}]" for i in range(items)]

    def floor(self, worth=None):
        size, (i, j) = self.size, np.triu_indices(len(self.size), 1)
        linear = self.weight * size * (size - 2 * self.capacity) - (self.worth if worth is None else worth)
        couplings = 2 * self.weight * size[i] * size[j]
        return from_sorted(linear, i, j, couplings, self.weight * self.capacity**2, self.labels)

    def H(self, worth, weight):
        x = Binary("x", shape=len(self.size))
        return Const(self.size @ x == self.capacity, "capacity", weight=weight) - worth @ x

    def qdsl(self):
        return self.export(self.H(self.worth, self.weight))

    def pyqubo_model(self, worth, weight):
        import pyqubo

        x = pyqubo.Array.create("x", len(worth), "BINARY").bit_list
        load = sum(size * item for size, item in zip(self.size.tolist(), x, strict=True))
        gain = sum(each * item for each, item in zip(worth, x, strict=True))
        return (weight * pyqubo.Constraint((load - self.capacity) ** 2, "capacity") - gain).compile()

    def pyqubo(self):
        return self.pyqubo_model(self.worth.tolist(), self.weight).to_bqm()


class Inequality(Knapsack):
    """The floor and PyQUBO still build the equality, so the energies are not compared."""

    def qdsl(self):
        x = Binary("x", shape=len(self.size))
        return self.export(Const(self.size @ x <= self.capacity, "capacity") - self.worth @ x)

    def energy(self, built):
        return None


class Hinge(Inequality):
    def qdsl(self):
        x = Binary("x", shape=len(self.size))
        return self.export(100 * ReLU(self.size @ x - self.capacity) - self.worth @ x)


class NewWeight(Knapsack):
    def prepare_qdsl(self):
        return self.H(self.worth, Placeholder("weight")).compile()

    def qdsl(self, model):
        return model.bind(weight=self.weight).to_bqm()

    def prepare_pyqubo(self):
        import pyqubo

        return self.pyqubo_model(self.worth.tolist(), pyqubo.Placeholder("weight"))

    def pyqubo(self, model):
        return model.to_bqm(feed_dict={"weight": self.weight})


class NewCosts(Knapsack):
    def prepare_qdsl(self):
        return self.H(Placeholder("worth", shape=len(self.size)), self.weight).compile()

    def qdsl(self, model):
        return model.bind(worth=self.worth).to_bqm()

    def prepare_pyqubo(self):
        import pyqubo

        self.names = [f"worth[{i}]" for i in range(len(self.size))]
        return self.pyqubo_model(list(map(pyqubo.Placeholder, self.names)), self.weight)

    def pyqubo(self, model):
        return model.to_bqm(feed_dict=dict(zip(self.names, self.worth.tolist(), strict=True)))


class NewCostsAndProof(NewCosts):
    """The weight is derived again for each cost vector, while PyQUBO's stays as it was given."""

    def prepare_qdsl(self):
        return self.H(Placeholder("worth", shape=len(self.size)), None).compile()

    energy = Inequality.energy


SMALL = {
    "knapsack 30, equality": Knapsack,
    "knapsack 30, inequality": Inequality,
    "knapsack 30, ReLU": Hinge,
    "knapsack 30, new weight": NewWeight,
    "knapsack 30, new costs": NewCosts,
    "knapsack 30, new costs, derived weight": NewCostsAndProof,
}
