"""Each workload from data to a dimod model, in every tool's best documented style.

A workload has ``data``, and builders named after their tools. ``floor`` is hand-written NumPy.
Every builder of a workload gives the same energy at the assignment that ``probe`` makes.
"""

import zlib
from functools import partial

import dimod
import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import qdsl
from qdsl import Abs, Binary, Const, Distance, OneHot, Real, ReLU, Spin


def random():
    return np.random.default_rng(0)


def grid_labels(name, rows, columns):
    return [f"{name}[{i}][{j}]" for i in range(rows) for j in range(columns)]


def from_sorted(linear, rows, columns, values, offset, labels=None, vartype="BINARY"):
    return dimod.BQM.from_numpy_vectors(
        linear, (rows, columns, values), offset, vartype, variable_order=labels
    )


def from_qubovert(model):
    qubo = {key * (3 - len(key)): value for key, value in model.items() if key}
    return dimod.BQM.from_qubo(qubo, model.offset)


class Workload:
    def probe(self, bqm):
        """Bits that depend on their labels alone."""
        low = -1 if bqm.vartype is dimod.SPIN else 0
        if isinstance(bqm.variables[0], int):
            return np.where(np.array(bqm.variables) % 3 == 0, 1, low)[None], bqm.variables
        return {label: 1 if zlib.crc32(label.encode()) % 3 == 0 else low for label in bqm.variables}

    def energy(self, built):
        return float(built.energy(self.probe(built)))

    def export(self, H, **options):
        model = H.compile()
        return model.to_arrays(options.get("vartype", "BINARY")) if self.arrays else model.to_bqm(**options)

    arrays = False  # whether qdsl stops at to_arrays


class Clustering(Workload):
    def __init__(self, points, clusters=6):
        self.points, self.shape = random().normal(size=(points, 2)), (points, clusters)

    def distances(self):
        return squareform(pdist(self.points))

    def weights(self, D):
        """The tight weight, with qdsl's margin."""
        return 1.01 * D.sum(axis=1) / self.shape[1]

    def floor(self, weights=None):
        (N, K), D = self.shape, self.distances()
        weights = self.weights(D) if weights is None else weights
        ids = np.arange(N * K, dtype=np.int32).reshape(N, K)
        lengths = (np.arange(N)[::-1, None] + np.arange(K)[::-1]).ravel()
        columns, values, at = np.empty(lengths.sum(), np.int32), np.empty(lengths.sum()), 0
        for i in range(N):
            for a in range(K):
                middle, stop = at + K - 1 - a, at + lengths[i * K + a]
                columns[at:middle], values[at:middle] = ids[i, a + 1 :], 2 * weights[i]
                columns[middle:stop], values[middle:stop], at = ids[i + 1 :, a], D[i, i + 1 :], stop
        rows = np.repeat(ids.ravel(), lengths)
        return from_sorted(
            -np.repeat(weights, K), rows, columns, values, weights.sum(), grid_labels("q", N, K)
        )

    def H(self):
        q = Binary("q", shape=self.shape)
        return Distance(self.points, q) + Const(OneHot(q), "rows")

    def qdsl(self):
        return self.export(self.H())

    def qdsl_einsum(self):
        q = Binary("q", shape=self.shape)
        return self.export(qdsl.einsum("ij,ia,ja->", self.distances(), q, q) / 2 + Const(OneHot(q)))

    def qdsl_matmul(self):
        q = Binary("q", shape=self.shape)
        return self.export((q * (self.distances() @ q)).sum() / 2 + Const(OneHot(q)))

    def pyqubo_model(self, scale=1.0):
        import pyqubo

        (N, K), D = self.shape, self.distances()
        q, H = pyqubo.Array.create("q", (N, K), "BINARY").bit_list, 0
        for i, (row, weight) in enumerate(zip(D.tolist(), self.weights(D).tolist(), strict=True)):
            for a in range(K if i else 0):
                H += q[i][a] * sum(row[j] * q[j][a] for j in range(i))
            H += scale * weight * pyqubo.Constraint((sum(q[i]) - 1) ** 2, f"row {i}")
        return H.compile()

    def pyqubo(self):
        return self.pyqubo_model().to_bqm()

    def dimod(self):
        (N, K), D = self.shape, self.distances()
        labels = np.array(grid_labels("q", N, K), dtype=object).reshape(N, K)
        bqm, (i, j) = dimod.BQM(dict.fromkeys(labels.flat, 0.0), {}, 0.0, "BINARY"), np.triu_indices(N, 1)
        for row, weight in zip(labels, self.weights(D), strict=True):
            bqm.add_linear_equality_constraint([(label, 1) for label in row], weight, -1)
        for a in range(K):
            bqm.add_quadratic_from(zip(labels[i, a], labels[j, a], D[i, j].tolist(), strict=True))
        return bqm

    def qubovert(self):
        import qubovert

        (N, K), D = self.shape, self.distances()
        q, model = np.array(grid_labels("q", N, K)).reshape(N, K).tolist(), qubovert.PCBO()
        for i, (row, weight) in enumerate(zip(D.tolist(), self.weights(D).tolist(), strict=True)):
            for j in range(i):
                for a in range(K):
                    model[q[i][a], q[j][a]] += row[j]
            model.add_constraint_eq_zero({(): -1} | {(label,): 1 for label in q[i]}, lam=weight)
        return from_qubovert(model)


class Tour(Workload):
    def __init__(self, cities):
        self.n, self.D = cities, squareform(pdist(random().random((cities, 2))))
        self.weight = 1.01 * self.D.max()

    def floor(self):
        n, city = self.n, np.arange(self.n, dtype=np.int32)
        i, t, k = city[:, None, None], city[None, :, None], city[None, None, :]
        # For each cell (i, t): its row, and each other city at the times t − 1, t and t + 1.
        times = np.sort((t[..., None] + np.array([-1, 0, 1], dtype=np.int32)) % n)
        columns = np.concatenate(
            [
                np.broadcast_to(i * n + k, (n,) * 3),
                np.broadcast_to(k[..., None] * n + times, (n, n, n, 3)).reshape(n, n, -1),
            ],
            2,
        )
        later = np.where(times == t[..., None], 2 * self.weight, self.D[:, None, :, None]).reshape(n, n, -1)
        values = np.concatenate([np.full((n,) * 3, 2 * self.weight), later], 2)
        keep = np.concatenate(
            [np.broadcast_to(k > t, (n,) * 3), np.broadcast_to(np.repeat(k > i, 3, 2), later.shape)], 2
        )
        rows = np.repeat(np.arange(n * n, dtype=np.int32), keep.sum(axis=2).ravel())
        linear = np.full(n * n, -2 * self.weight)
        return from_sorted(
            linear, rows, columns[keep], values[keep], 2 * n * self.weight, grid_labels("x", n, n)
        )

    def exported(self, length):
        x = Binary("x", shape=(self.n, self.n))
        return self.export(length(x, np.roll(x, -1, axis=1)) + Const(OneHot(x)) + Const(OneHot(x, axis=0)))

    def qdsl(self):
        return self.exported(lambda x, after: (x * (self.D @ after)).sum())

    def qdsl_einsum(self):
        return self.exported(lambda x, after: qdsl.einsum("ij,it,jt->", self.D, x, after))

    def qdsl_matmul(self):
        return self.exported(lambda x, after: (self.D * (x @ after.T)).sum())

    def pyqubo(self):
        import pyqubo

        n, H = self.n, 0
        x = pyqubo.Array.create("x", (n, n), "BINARY").bit_list
        for i, row in enumerate(self.D.tolist()):
            for t in range(n):
                H += x[i][t] * sum(row[j] * x[j][(t + 1) % n] for j in range(n) if j != i)
            H += self.weight * pyqubo.Constraint((sum(x[i]) - 1) ** 2, f"city {i}")
            H += self.weight * pyqubo.Constraint((sum(each[i] for each in x) - 1) ** 2, f"time {i}")
        return H.compile().to_bqm()

    def _by_terms(self):
        n = self.n
        x = np.array(grid_labels("x", n, n)).reshape(n, n).tolist()
        legs = (
            (x[i][t], x[j][(t + 1) % n], d)
            for i, row in enumerate(self.D.tolist())
            for t in range(n)
            for j, d in enumerate(row)
            if i != j
        )
        return [*x, *zip(*x, strict=True)], legs

    def dimod(self):
        (lines, legs), bqm = self._by_terms(), dimod.BQM("BINARY")
        for line in lines:
            bqm.add_linear_equality_constraint([(label, 1) for label in line], self.weight, -1)
        bqm.add_quadratic_from(legs)
        return bqm

    def qubovert(self):
        import qubovert

        (lines, legs), model = self._by_terms(), qubovert.PCBO()
        for u, v, distance in legs:
            model[u, v] += distance
        for line in lines:
            model.add_constraint_eq_zero({(): -1} | {(label,): 1 for label in line}, lam=self.weight)
        return from_qubovert(model)


class Assignment(Workload):
    """Quadratic assignment, with dense flows and distances. The floor is handed qdsl's weight."""

    def __init__(self, size):
        self.n, (self.F, self.D) = size, random().integers(1, 20, (2, size, size)) * (1 - np.eye(size))
        self.weight = self.H(self.by_einsum).compile().weights["rows"]

    def floor(self):
        n, ids = self.n, np.arange(self.n**2, dtype=np.int32)
        lines = 2 * self.weight * (1 - np.eye(n))
        full = np.kron(self.F, self.D)
        full = full + full.T
        blocks, each = full.reshape(n, n, n, n), np.arange(n)
        blocks[each, :, each, :] = blocks[:, each, :, each] = lines
        upper = ids[:, None] < ids
        columns, linear = np.broadcast_to(ids, full.shape)[upper], np.full(n * n, -2 * self.weight)
        labels = grid_labels("x", n, n)
        return from_sorted(
            linear, np.repeat(ids, ids[::-1]), columns, full[upper], 2 * n * self.weight, labels
        )

    def H(self, cost):
        x = Binary("x", shape=(self.n, self.n))
        return cost(x) + Const(OneHot(x), "rows") + Const(OneHot(x, axis=0))

    def by_einsum(self, x):
        return qdsl.einsum("ij,ab,ia,jb->", self.F, self.D, x, x)

    def qdsl(self):
        return self.export(self.H(lambda x: (self.F * (x @ self.D @ x.T)).sum()))

    def qdsl_einsum(self):
        return self.export(self.H(self.by_einsum))

    def qdsl_matmul(self):
        return self.export(self.H(lambda x: (x * (self.F @ x @ self.D.T)).sum()))


class Lasso(Workload):
    """Each real has 8 bits: x = z2 − z1, in 4 bits each, so that |x| = z1 + z2 needs no penalty."""

    def __init__(self, rows=500, columns=200, side=4):
        self.A, self.b, self.side = random().normal(size=(rows, columns)), np.linspace(-1, 1, rows), side
        half = 2.0 ** np.arange(side) / (2**side - 1)
        self.worth = np.r_[-half, half]
        self.labels = [f"x[{i}].bit{k}" for i in range(columns) for k in range(2 * side)]

    def _dense(self):
        full = np.kron(2 * self.A.T @ self.A, np.outer(self.worth, self.worth))
        size = np.tile(np.abs(self.worth), self.A.shape[1])
        return np.diag(full) / 2 - 2 * np.kron(self.A.T @ self.b, self.worth) + size, full

    def floor(self):
        linear, full = self._dense()
        ids = np.arange(len(full), dtype=np.int32)
        upper = ids[:, None] < ids
        columns = np.broadcast_to(ids, full.shape)[upper]
        return from_sorted(
            linear, np.repeat(ids, ids[::-1]), columns, full[upper], self.b @ self.b, self.labels
        )

    def qdsl(self):
        x = Real("x", -1, 1, shape=self.A.shape[1], steps=2 * (2**self.side - 1))
        return self.export(((self.A @ x - self.b) ** 2).sum() + Abs(x).sum())

    def pyqubo(self):
        """With the Gram matrix taken by NumPy first: squaring 500 rows in PyQUBO takes far longer."""
        import pyqubo

        bits = np.array([pyqubo.Binary(label) for label in self.labels]).reshape(self.A.shape[1], -1).tolist()
        x = [sum(worth * bit for worth, bit in zip(self.worth.tolist(), row, strict=True)) for row in bits]
        H = float(self.b @ self.b)
        for i, (row, pull) in enumerate(
            zip((self.A.T @ self.A).tolist(), (self.A.T @ self.b).tolist(), strict=True)
        ):
            H += x[i] * sum((2 - (i == j)) * row[j] * x[j] for j in range(i + 1)) - 2 * pull * x[i]
            H += 1.0 * sum(abs(worth) * bit for worth, bit in zip(self.worth.tolist(), bits[i], strict=True))
        return H.compile().to_bqm()

    def dimod(self):
        linear, full = self._dense()
        bqm = dimod.BQM(linear, np.triu(full, 1), self.b @ self.b, "BINARY")
        bqm.relabel_variables(dict(enumerate(self.labels)))
        return bqm


class ByteLasso(Lasso):
    """Each real has 255 steps. That grid lacks 0, so each |x| takes two 8-bit slacks and a penalty."""

    def __init__(self, rows=500, columns=200):
        super().__init__(rows, columns)
        self.worth, self.slack = 2.0 ** np.arange(8) * 2 / 255, 2.0 ** np.arange(8) / 255
        self.labels += [
            f"abs.{side}[{i}].bit{k}" for side in ("z1", "z2") for i in range(columns) for k in range(8)
        ]

    def floor(self):
        A, n, weight = self.A, self.A.shape[1], 255.0
        gram, own = 2 * (A.T @ A + weight * np.eye(n)), np.arange(8 * n, dtype=np.int32)
        target = self.b + A.sum(axis=1)  # since x starts at −1
        full = np.hstack(
            [
                np.kron(gram, np.outer(self.worth, self.worth)),
                np.tile(2 * weight * np.outer(self.worth, np.r_[self.slack, -self.slack]), (n, 1)),
            ]
        )
        slacks = (8 * n + 8 * np.arange(n, dtype=np.int32)[:, None] + np.r_[0:8, 8 * n : 8 * n + 8]).astype(
            np.int32
        )
        columns = np.hstack([np.broadcast_to(own, (8 * n, 8 * n)), np.repeat(slacks, 8, axis=0)])
        upper, signed, (u, v) = columns > own[:, None], np.r_[self.slack, -self.slack], np.triu_indices(16, 1)
        order = np.argsort(slacks[:, u].ravel(), kind="stable")
        rows = np.r_[np.repeat(own, own[::-1] + 16), slacks[:, u].ravel()[order]]
        values = np.r_[full[upper], np.tile(2 * weight * signed[u] * signed[v], n)[order]]
        sides = np.abs(signed) + weight * signed * (signed - 2)
        linear = np.r_[
            np.diag(full) / 2 - 2 * np.kron(A.T @ target + weight, self.worth),
            np.tile(sides[:8], n),
            np.tile(sides[8:], n),
        ]
        return from_sorted(
            linear,
            rows,
            np.r_[columns[upper], slacks[:, v].ravel()[order]],
            values,
            target @ target + n * weight,
            self.labels,
        )

    def qdsl(self):
        x = Real("x", -1, 1, shape=self.A.shape[1], bits=8)
        return self.export(((self.A @ x - self.b) ** 2).sum() + Abs(x, label="abs").sum())

    def pyqubo(self):
        import pyqubo

        def numbers(labels, worth):
            bits = np.array([pyqubo.Binary(label) for label in labels]).reshape(-1, 8).tolist()
            return [sum(each * bit for each, bit in zip(worth.tolist(), row, strict=True)) for row in bits]

        n, H = self.A.shape[1], float(self.b @ self.b)
        x, z = (
            [each - 1 for each in numbers(self.labels[: 8 * n], self.worth)],
            numbers(self.labels[8 * n :], self.slack),
        )
        for i, (row, pull) in enumerate(
            zip((self.A.T @ self.A).tolist(), (self.A.T @ self.b).tolist(), strict=True)
        ):
            H += x[i] * sum((2 - (i == j)) * row[j] * x[j] for j in range(i + 1)) - 2 * pull * x[i]
            H += 1.0 * z[i] + 1.0 * z[n + i] + 255 * (x[i] + 1.0 * z[i] - z[n + i]) ** 2
        return H.compile().to_bqm()

    dimod = None


class MaxCut(Workload):
    def __init__(self, nodes):
        generator = random()
        self.n, self.i, self.w = nodes, np.arange(3 * nodes) % nodes, generator.normal(size=3 * nodes)
        generator.shuffle(self.i)
        self.j = (self.i + generator.integers(1, nodes, 3 * nodes)) % nodes

    def floor(self):
        low, high = (pick(self.i, self.j).astype(np.int32) for pick in (np.minimum, np.maximum))
        upper = sparse.csr_array((self.w, (low, high)), shape=(self.n, self.n))
        rows = np.repeat(np.arange(self.n, dtype=np.int32), np.diff(upper.indptr))
        return from_sorted(np.zeros(self.n), rows, upper.indices, upper.data, 0.0, vartype="SPIN")

    def qdsl(self):
        s = Spin("s", shape=self.n)
        return self.export((self.w * s[self.i] * s[self.j]).sum(), vartype="SPIN", index_label=True)

    def dimod(self):
        return dimod.BQM.from_numpy_vectors(np.zeros(self.n), (self.i, self.j, self.w), 0.0, "SPIN")


class Loop(Workload):
    def __init__(self, terms=200_000, size=2000):
        generator = random()
        i = generator.integers(size, size=terms)
        j = (i + generator.integers(1, size, terms)) % size
        self.size, self.terms = (
            size,
            list(zip(generator.normal(size=terms).tolist(), i.tolist(), j.tolist(), strict=True)),
        )

    def _summed(self, x):
        H = 0
        for w, i, j in self.terms:
            H += w * x[i] * x[j]
        return H

    def qdsl(self):
        return self.export(self._summed(Binary("x", shape=self.size)))

    def pyqubo(self):
        import pyqubo

        return self._summed(pyqubo.Array.create("x", self.size, "BINARY")).compile().to_bqm()

    def dimod(self):
        bqm, x = dimod.BQM("BINARY"), [f"x[{i}]" for i in range(self.size)]
        for w, i, j in self.terms:
            bqm.add_quadratic(x[i], x[j], w)
        return bqm

    def qubovert(self):
        import qubovert

        return from_qubovert(self._summed([qubovert.boolean_var(f"x[{i}]") for i in range(self.size)]))


class Consts(Workload):
    def __init__(self, count=10_000):
        self.count = count

    def qdsl(self):
        x, H = Binary("x", shape=self.count + 2), 0
        for k in range(self.count):
            H += Const(x[k] + x[k + 1] + x[k + 2] == 1, f"c{k}")
        return self.export(H)

    def pyqubo(self):
        import pyqubo

        x, H = pyqubo.Array.create("x", self.count + 2, "BINARY"), 0
        for k in range(self.count):
            H += pyqubo.Constraint((x[k] + x[k + 1] + x[k + 2] - 1) ** 2, f"c{k}")
        return H.compile().to_bqm()


class ReLUs(Consts):
    """qdsl finds a form with fewer bits, so the energies are not compared."""

    def energy(self, built):
        return None

    def qdsl(self):
        x, H = Binary("x", shape=self.count + 2), 0
        for k in range(self.count):
            H += ReLU(x[k] + x[k + 1] + x[k + 2] - 1, label=f"r{k}")
        return self.export(H)

    def pyqubo(self):
        import pyqubo

        x, H = pyqubo.Array.create("x", self.count + 2, "BINARY"), 0
        for k in range(self.count):
            m, below = x[k] + x[k + 1] + x[k + 2] - 1, pyqubo.Binary(f"r{k}.z1.bit0")
            above = pyqubo.Binary(f"r{k}.z2.bit0") + pyqubo.Binary(f"r{k}.z2.bit1")
            H += 0.5 * (m + below + 1.0 * above) + 0.5 * (m + below - above) ** 2
        return H.compile().to_bqm()


class Reweight(Workload):
    """A tool's ``prepare_`` method runs once, untimed, and its builder gets the result."""

    def __init__(self, points):
        self.problem = Clustering(points)
        self.weights = self.problem.weights(self.problem.distances())

    def floor(self):
        return self.problem.floor(2 * self.weights)

    def qdsl_afresh(self):
        q = Binary("q", shape=self.problem.shape)
        return self.export(Distance(self.problem.points, q) + Const(OneHot(q), weight=2 * self.weights))

    def prepare_qdsl(self):
        model = self.problem.H().compile()
        model.to_bqm()
        return model

    def qdsl(self, model):
        return model.reweight({"rows": 2 * self.weights}).to_bqm()

    def prepare_pyqubo(self):
        import pyqubo

        return self.problem.pyqubo_model(pyqubo.Placeholder("scale"))

    def pyqubo(self, model):
        return model.to_bqm(feed_dict={"scale": 2.0})


class Decode(Workload):
    """Each sample's objective, and whether it keeps every constraint."""

    def __init__(self, points=200, samples=1000):
        self.problem, generator = Clustering(points), random()
        bits = np.eye(6, dtype=np.int8)[generator.integers(6, size=(samples, points))]
        bits[::2, 0] = 0
        bqm = self.problem.floor()
        self.samples = dimod.SampleSet.from_samples_bqm((bits.reshape(samples, -1), bqm.variables), bqm)
        self.D = self.problem.distances()

    def energy(self, built):
        return float(sum(objective for objective, feasible in built if feasible))

    def floor(self):
        columns = [self.samples.variables.index(label) for label in grid_labels("q", *self.problem.shape)]
        q = self.samples.record.sample[:, columns].T.reshape(len(self.D), -1).astype(float, order="C")
        objective = np.einsum("ik,ik->k", q, self.D @ q).reshape(6, -1).sum(axis=0) / 2
        feasible = (q.reshape(*self.problem.shape, -1).sum(axis=1) == 1).all(axis=0)
        return list(zip(objective.tolist(), feasible.tolist(), strict=True))

    def prepare_qdsl(self):
        return self.problem.H().compile()

    def qdsl(self, model):
        return [(each.objective, each.feasible) for each in model.decode(self.samples)]

    def prepare_pyqubo(self):
        return self.problem.pyqubo_model()

    def pyqubo(self, model):
        return [
            (each.energy, not each.constraints(only_broken=True))
            for each in model.decode_sampleset(self.samples)
        ]


LARGE = {
    **{f"clustering {points}": partial(Clustering, points) for points in (200, 1000, 2000)},
    "tour 100": partial(Tour, 100),
    "assignment 40": partial(Assignment, 40),
    "lasso, 255 steps": ByteLasso,
    "lasso, split": Lasso,
    "max-cut 1M": partial(MaxCut, 10**6),
    "loop": Loop,
    "Consts": Consts,
    "ReLUs": ReLUs,
    "reweight 1000": partial(Reweight, 1000),
    "decode 200": Decode,
}
SCALING = {
    "clustering": [(points, partial(Clustering, points)) for points in (200, 632, 2000)],
    "max-cut": [(nodes, partial(MaxCut, nodes)) for nodes in (10**4, 10**5, 10**6)],
    "loop": [(terms, partial(Loop, terms, terms // 100)) for terms in (20_000, 200_000, 2_000_000)],
}
