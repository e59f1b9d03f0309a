"""Inertia and time of QuboClustering beside k-means++ (best of 10), as a Markdown table.

python benchmarks/clustering.py DATA            every row, on 20 data sets or seeds each
python benchmarks/clustering.py DATA --quick    one data set a row, for the times and the ratio at equal time

DATA is a folder that holds ruspini.csv (E. Ruspini, 1970), as Rdatasets publishes it.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs

from qdsl.cluster import QuboClustering

RUSPINI = {2: 89337.8321, 3: 51063.4750, 4: 12881.0512, 5: 10126.7198}
IRIS = {2: 152.34795, 3: 78.85144, 4: 57.22847}


class Row(NamedTuple):
    name: str
    data: Callable[[int], np.ndarray]  # from the seed
    clusters: int
    method: str = "one_hot"
    best_known: float | None = None


def blobs(sizes, centres=None):
    return lambda seed: make_blobs(sizes, centers=centres, random_state=seed)[0]


def rows(folder):
    ruspini = np.loadtxt(folder / "ruspini.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    iris, digits = load_iris().data, load_digits().data
    return [
        *(Row("Ruspini", lambda _: ruspini, k, best_known=best) for k, best in RUSPINI.items()),
        *(Row("Iris", lambda _: iris, k, best_known=best) for k, best in IRIS.items()),
        Row("Blobs", blobs(200, 6), 6),
        Row("Blobs", blobs(2000, 6), 6),
        Row("Digits", lambda _: digits, 10),
        Row("Unequal blobs", blobs([120, 40, 20, 10, 5, 5]), 6),
        Row("Many blobs", blobs(1000, 30), 30),
        Row("Two blobs, binary", blobs(1000, 2), 2, "binary"),
        Row("Six blobs, binary", blobs(1000, 6), 6, "binary"),
    ]


def timed(estimator, X, clock):
    start = clock()
    estimator.fit(X)
    return clock() - start


def restarted(X, clusters, seconds, clock):
    """The least inertia that k-means++ finds in that time."""
    best, random, end = np.inf, np.random.RandomState(0), clock() + seconds
    while clock() < end:
        best = min(best, KMeans(clusters, n_init=10, random_state=random).fit(X).inertia_)
    return best


def measure(row, seeds, clock):
    runs = []
    for seed in seeds:
        X = row.data(seed)
        ours = QuboClustering(row.clusters, row.method, random_state=seed)
        kmeans = KMeans(row.clusters, n_init=10, random_state=seed)
        seconds = timed(ours, X, clock), timed(kmeans, X, clock)
        if not runs:
            level = ours.inertia_ / min(kmeans.inertia_, restarted(X, row.clusters, seconds[0], clock))
        runs.append((ours.inertia_, ours.inertia_ / kmeans.inertia_, ours.n_qubos_, *seconds))
    inertia, ratio, *rest = np.array(runs).T
    qubos, seconds, their_seconds = np.median(rest, axis=1)
    reached = (
        "" if row.best_known is None else f"{(inertia <= row.best_known * (1 + 1e-6)).sum()}/{len(runs)}"
    )
    cells = [row.name, len(X), row.clusters, f"{ratio.mean():.4f}", f"{ratio.max():.4f}", reached]
    return [*cells, f"{qubos:.0f}", f"{seconds:.2f}", f"{their_seconds:.3f}", f"{level:.4f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds ruspini.csv")
    parser.add_argument("--quick", action="store_true", help="one data set a row")
    parser.add_argument("--sets", type=int, default=20, help="data sets a row (default 20)")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="rows whose name starts with this")
    parser.add_argument("--cpu", action="store_true", help="process CPU time in place of wall time")
    args = parser.parse_args()
    if not (args.data / "ruspini.csv").is_file():
        parser.error(f"{args.data} holds no ruspini.csv")
    if args.sets < 1:
        parser.error("--sets must be at least 1")
    seeds = range(args.first_seed, args.first_seed + (1 if args.quick else args.sets))
    clock = time.process_time if args.cpu else time.perf_counter

    for estimator in (QuboClustering(3), KMeans(3)):  # so that no row pays for loading kernels
        estimator.fit(load_iris().data)
    print(
        "| Data | N | K | Mean ratio | Worst ratio | Best known | QUBOs | Seconds | k-means++ seconds "
        "| Ratio at equal time |"
    )
    print("|---|" + "--:|" * 9)
    for row in rows(args.data):
        if row.name.lower().startswith(args.only.lower()):
            print("| " + " | ".join(map(str, measure(row, seeds, clock))) + " |", flush=True)


if __name__ == "__main__":
    main()
