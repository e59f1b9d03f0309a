"""Derived weights beside the general bound, on public instances.

python benchmarks/weights.py DATA

DATA is a folder with burma14.tsp (TSPLIB), nug12.dat (QAPLIB) and knapPI_1_100_1000_1.txt (Pisinger).
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from qdsl import Binary, Const, Distance, OneHot
from qdsl.weights.general import optimum_bounds
from qdsl.weights.reasons import span


def clustering(_):
    q = Binary("q", shape=(150, 3))
    return Distance(load_iris().data, q) + Const(OneHot(q))


def tour(folder):
    rows = (folder / "burma14.tsp").read_text().split("NODE_COORD_SECTION")[1].split("EOF")[0]
    degrees_minutes = np.array(rows.split(), dtype=float).reshape(-1, 3)[:, 1:]
    degrees = np.trunc(degrees_minutes)
    latitude, longitude = (3.141592 * (degrees + 5 * (degrees_minutes - degrees) / 3) / 180).T
    east, north = (np.cos(angle[:, None] - angle) for angle in (longitude, latitude))
    cosine = 0.5 * ((1 + east) * north - (1 - east) * np.cos(latitude[:, None] + latitude))
    distances = np.floor(6378.388 * np.arccos(np.minimum(cosine, 1)) + 1)
    np.fill_diagonal(distances, 0)
    x = Binary("x", shape=distances.shape)
    return ((x @ distances) * np.roll(x, -1, axis=0)).sum() + Const(OneHot(x)) + Const(OneHot(x, axis=0))


def assignment(folder):
    size, *entries = map(int, (folder / "nug12.dat").read_text().split())
    first, second = np.reshape(entries, (2, size, size))
    x = Binary("x", shape=(size, size))
    return (first * (x @ second @ x.T)).sum() + Const(OneHot(x)) + Const(OneHot(x, axis=0))


def knapsack(folder):
    size, capacity, *entries = map(int, (folder / "knapPI_1_100_1000_1.txt").read_text().split())
    values, sizes = np.reshape(entries[: 2 * size], (size, 2)).T
    x = Binary("x", shape=size)
    return -(values @ x) + Const(sizes @ x <= capacity)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of instances")
    folder = parser.parse_args().data
    instances = {"iris, K = 3": clustering, "burma14": tour, "nug12": assignment, "knapPI_1_100": knapsack}
    print("| Instance | Derived λ | General bound | Ratio to the largest |\n|---|---|---|---|")
    for name, build in instances.items():
        model = build(folder).compile()
        assert model.guarantee.exact
        least = model._compiled.program.enforcement.least
        derived = model._compiled.weights.value[1 : len(least) + 1] * least
        problem = model._compiled.problem
        lowest, attained = optimum_bounds(problem)
        general = attained - lowest
        print(f"| {name} | {span(derived)} | {general:.6g} | {general / derived.max():.1f} |")


if __name__ == "__main__":
    main()
