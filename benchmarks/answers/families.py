"""Generated models of families that the suite lacks, as a user would write them."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine

from qdsl import AllDifferent, Binary, Const, Indicator, Integer, Lookup, NoOverlap, OneHot


def distances(random, count):
    points = random.integers(0, 100, (count, 2))
    return np.rint(cdist(points, points))


def medoids(random):
    X = load_wine().data[:100]
    X = (X - X.mean(0)) / X.std(0)
    a, z = Binary("a", shape=(100, 100)), Binary("z", shape=100)
    return (cdist(X, X) * a).sum() + Const(OneHot(a)) + Const(a <= z) + Const(z.sum() == 3)


def blocks(random):
    """200 independent pairs of equations on 12 bits."""
    x, size = Binary("x", shape=(200, 1, 12)), random.integers(1, 30, (200, 2, 12))
    totals = (size * random.integers(0, 2, x.shape)).sum(2)
    return (random.integers(1, 20, x.shape) * x).sum() + Const((size * x).sum(2) == totals)


def capacitated_medians(random):
    a, z, demand = Binary("a", shape=(50, 50)), Binary("z", shape=50), random.integers(1, 20, 50)
    H = (distances(random, 50) * a).sum() + Const(OneHot(a)) + Const(a <= z) + Const(z.sum() == 5)
    return H + Const(demand @ a <= demand.sum() // 4 * z)


def set_partitioning(random):
    columns = np.hstack([random.random((40, 600)) < 0.1, np.eye(40)[:, :25]])
    columns[:, :10] = random.integers(0, 10, (40, 1)) == np.arange(10)
    x = Binary("x", shape=columns.shape[1])
    return (10 * columns.sum(0) + random.integers(0, 30, x.size)) @ x + Const(columns @ x == 1)


def lot_sizing(random):
    made, stock = Integer("made", 0, 150, shape=24), Integer("stock", 0, 200, shape=24)
    H = 100 * np.count_nonzero(made) + stock.sum() + made @ random.integers(2, 5, 24)
    return H + Const(np.append(0, stock[:-1]) + made - random.integers(0, 40, 24) == stock)


def tour_by_lookup(random):
    city = Integer("city", 0, 29, shape=30, encoding="one_hot")
    return Lookup(distances(random, 30), city, np.roll(city, 1)).sum() + Const(AllDifferent(city))


def job_shop_10x10(random):
    duration, order = (
        random.integers(1, 99, (10, 10)),
        random.permuted(np.tile(np.arange(10), (10, 1)), axis=1),
    )
    start, jobs = Integer("start", 0, duration.sum(), shape=(10, 10)), np.arange(10)[:, None]
    end = start + duration
    H = end.max() + Const(end[jobs, order[:, :-1]] <= start[jobs, order[:, 1:]])
    return H + Const(NoOverlap(start, duration, axis=0))


def weighted_tardiness(random):
    duration, due = random.integers(1, 30, 20), random.integers(20, 200, 20)
    start = Integer("start", 0, duration.sum(), shape=20)
    late = np.maximum(start + duration - due, 0)
    return random.integers(1, 10, 20) @ late + Const(NoOverlap(start, duration))


def planted_sat(random):
    """The fewest ones that satisfy 1,200 clauses of three on 300 bits."""
    places, negated = random.integers(0, 300, (1400, 3)), random.random((1400, 3)) < 0.5
    kept = np.flatnonzero(((random.random(300) < 0.5)[places] ^ negated).any(1))[:1200]
    x = Binary("x", shape=300)
    return x.sum() + Const((x[places[kept]] ^ negated[kept]).any(axis=1))


def magic_square(random):
    n = Integer("n", 1, 36, shape=(6, 6))
    lines = np.concatenate([n.sum(0), n.sum(1), [np.trace(n), np.trace(n[::-1])]])
    return Const(lines == 111) + Const(AllDifferent(n.ravel()))


def timetable(random):
    """60 exams in 12 slots with 150 seats. Clashes are barred, and neighbouring slots are disliked."""
    slot, size = Integer("slot", 0, 11, shape=60, encoding="one_hot"), random.integers(10, 45, 60)
    a, b = np.nonzero(np.triu(random.random((60, 60)) < 0.25, 1))
    H = random.integers(1, 9, len(a)) @ Indicator(abs(slot[a] - slot[b]) == 1) + Const(slot[a] != slot[b])
    return H + Const(np.bincount(slot, weights=size, minlength=12) <= 150)


def network_design(random):
    """Whole flows between 15 nodes, over arcs with a fixed charge and a capacity."""
    tail, head = np.nonzero((random.random((15, 15)) < 0.4) & ~np.eye(15, dtype=bool))
    incidence, flow = np.eye(15)[:, tail] - np.eye(15)[:, head], Integer("flow", 0, 25, shape=len(tail))
    H = random.integers(20, 80, flow.size) @ Indicator(flow > 0) + random.integers(1, 6, flow.size) @ flow
    return H + Const(incidence @ flow == incidence @ random.integers(0, 8, flow.size))


FAMILIES = [medoids, blocks, capacitated_medians, set_partitioning, lot_sizing, tour_by_lookup]
FAMILIES += [job_shop_10x10, weighted_tardiness, planted_sat, magic_square, timetable, network_design]
