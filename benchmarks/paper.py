"""The experiments of Kumar et al. (arXiv:1708.05753) on generated data of the same shapes.

python benchmarks/paper.py [--figures docs/figures] [--seed 0]

It prints two Markdown tables and writes three figures. Everything runs on this machine: the "D-Wave" is
MockDWaveSampler, a mock with a real Pegasus graph and simulated annealing behind it.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import dimod
import hybrid
import matplotlib.pyplot as plt
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from dwave.system import EmbeddingComposite
from dwave.system.testing import MockDWaveSampler
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from qdsl import Binary, Const, Distance, OneHot, Spin
from qdsl.cluster import QuboClustering

REPEATS = (1, 2, 4, 8)
SUBPROBLEM_BITS = 300
MOCK_READS = 1000


class Run(NamedTuple):
    name: str
    labels: np.ndarray
    seconds: float
    note: str = ""


def inertia(X, labels):
    return sum(((X[labels == a] - X[labels == a].mean(axis=0)) ** 2).sum() for a in np.unique(labels))


def fitted(name, estimator, X):
    start = time.perf_counter()
    return Run(name, estimator.fit(X).labels_, time.perf_counter() - start)


def paper_model(X, k, method):
    """The model, and a function from a solution to labels. The one-hot weight is the paper's N − K."""
    if method == "binary":
        s = Spin("s", shape=len(X))
        return Distance(X, s, normalize=True).compile(), lambda solution: (solution[s] + 1) // 2
    q = Binary("q", shape=(len(X), k))
    H = Distance(X, q, normalize=True) + (len(X) - k) * Const(OneHot(q))
    return H.compile(), lambda solution: solution[q].argmax(axis=1)


def on_mock(X, k, method, seed, target):
    """The mock's own samples, and the same ones after qdsl has repaired and descended them."""
    start = time.perf_counter()
    model, labels = paper_model(X, k, method)
    mock = MockDWaveSampler(
        topology_type="pegasus",
        topology_shape=[6],
        substitute_sampler=SimulatedAnnealingSampler(),
        substitute_kwargs={"seed": seed},
    )
    sampler = EmbeddingComposite(mock, embedding_parameters={"random_seed": seed, "tries": 1})
    polished = model.solve(sampler, seed=seed, num_reads=MOCK_READS, polish=True)
    seconds, runs = time.perf_counter() - start, []
    for name, result in (("Paper's QUBO, mock D-Wave", polished.raw), ("The same, polished", polished)):
        feasible = [each for each in result if each.feasible]
        good = [each for each in feasible if inertia(X, labels(each)) <= target * (1 + 1e-9)]
        counts = [sum(each.num_occurrences for each in part) for part in (feasible, good)]
        note = f"of {MOCK_READS} samples, {counts[0]} feasible and {counts[1]} as good as k-means++"
        runs.append(Run(name, labels(result.best), seconds, note))
    return runs


class ImpactDecomposer(hybrid.traits.ProblemDecomposer, hybrid.traits.SISO, hybrid.Runnable):
    """Rolls through the points, those with the cheapest flip first, and takes all the bits of each.

    It stands in for hybrid's EnergyImpactDecomposer, which visits every coupling in Python at each step.
    """

    def __init__(self, model, width):
        super().__init__()
        self.linear, upper, _ = model.to_arrays()
        self.couplings, self.width, self.waiting = sparse.csr_array(upper + upper.T), width, []
        self.pieces = -(-len(self.linear) // SUBPROBLEM_BITS)

    def next(self, state, **runopts):
        bits = np.empty(len(self.linear))
        bits[list(state.samples.variables)] = state.samples.record.sample[0]
        if not self.waiting:
            flips = (1 - 2 * bits) * (self.linear + self.couplings @ bits)
            order = np.argsort(flips.reshape(-1, self.width).min(axis=1), kind="stable")
            self.waiting = np.array_split(order, self.pieces)
        chosen = np.sort((self.waiting.pop(0)[:, None] * self.width + np.arange(self.width)).ravel())
        current, bits[chosen] = dict(zip(chosen.tolist(), bits[chosen].astype(int), strict=True)), 0
        rows = self.couplings[chosen]
        inner = sparse.triu(rows[:, chosen], format="coo")
        subproblem = dimod.BQM.from_numpy_vectors(
            self.linear[chosen] + rows @ bits,
            (inner.row, inner.col, inner.data),
            0.0,
            "BINARY",
            variable_order=chosen.tolist(),
        )
        return state.updated(
            subproblem=subproblem, subsamples=hybrid.SampleSet.from_samples_bqm(current, subproblem)
        )


def decomposed(X, k, method, seed):
    """As qbsolv does: tabu search on one part at a time. A repeat is a pass over every part."""
    start = time.perf_counter()
    model, labels = paper_model(X, k, method)
    bqm, rng = model.to_bqm(index_label=True), np.random.default_rng(seed)
    bqm.__deepcopy__ = lambda memo: bqm  # hybrid would copy all its terms three times a step
    bits = rng.integers(k, size=len(X))
    bits = bits if method == "binary" else np.eye(k, dtype=int)[bits].ravel()
    state = hybrid.State.from_sample(dict(enumerate(bits.tolist())), bqm)
    decomposer = ImpactDecomposer(model, len(bits) // len(X))
    step = decomposer | hybrid.TabuSubproblemSampler(timeout=20) | hybrid.SplatComposer()
    runs = []
    for repeat in range(1, REPEATS[-1] + 1):
        for _ in range(decomposer.pieces):
            state = step.run(state).result()
        if repeat in REPEATS:
            sample = state.samples.first.sample
            solution = model.decode(np.array([[sample[bit] for bit in range(len(bits))]]))[0]
            note = f"{repeat} repeats" + ("" if solution.feasible else "; infeasible")
            runs.append(
                Run("Paper's QUBO, qbsolv-style", labels(solution), time.perf_counter() - start, note)
            )
    return runs


def experiments(seed):
    corners = [(-4, -4), (-4, 4), (4, -4), (4, 4)]
    yield "one_hot", 4, make_blobs(12, centers=corners, cluster_std=0.5, random_state=seed)[0]
    for size in (200, 2000):
        yield "one_hot", 6, make_blobs(size, centers=6, random_state=seed)[0]
    for size in (40, 1000, 2000):
        yield "binary", 2, make_blobs(size, centers=2, random_state=seed)[0]


def compare(X, k, method, seed):
    """k-means++ comes first, as the yardstick, and our default last. Also the runs by repeats, if any."""
    runs = [
        fitted("k-means++, best of 10", KMeans(k, n_init=10, random_state=seed), X),
        fitted(
            "k-means, random starts, best of 10", KMeans(k, init="random", n_init=10, random_state=seed), X
        ),
    ]
    if len(X) == 12:  # one centre between two clusters, and three among the other two
        bad = np.array([(-4, 0), (4, -4), (3.5, 4), (4.5, 4)], dtype=float)
        runs.append(fitted("k-means, one bad start", KMeans(k, init=bad, n_init=1), X))
    by_repeats = decomposed(X, k, method, seed) if len(X) > 40 else []
    runs += by_repeats[-1:] or on_mock(X, k, method, seed, inertia(X, runs[0].labels))
    for objective in ("pairwise", "inertia"):
        ours = QuboClustering(k, method, objective, random_state=seed)
        runs.append(fitted(f"QuboClustering, {objective}", ours, X))
    return runs, by_repeats


def scatter(axis, X, labels, title):
    by_position = np.argsort(np.argsort([X[labels == a, 0].mean() for a in np.unique(labels)]))
    colours = by_position[np.unique(labels, return_inverse=True)[1]]
    axis.scatter(*X.T, c=colours, cmap="tab10", vmin=0, vmax=10, s=min(30, max(3, 1500 / len(X))), lw=0)
    axis.set(xticks=[], yticks=[])
    axis.set_title(title, fontsize=8)


def draw_clusters(results, path):
    figure, axes = plt.subplots(3, len(results), figsize=(2 * len(results), 6), layout="constrained")
    for column, (title, X, runs, _) in zip(axes.T, results, strict=True):
        kmeans = runs[2] if len(X) == 12 else runs[0]
        paper = next(run for run in runs if run.name.startswith("Paper"))
        for axis, run in zip(column, (kmeans, paper, runs[-1]), strict=True):
            ratio = inertia(X, run.labels) / inertia(X, runs[0].labels)
            heading = f"{title}\n" if axis is column[0] else ""
            scatter(axis, X, run.labels, f"{heading}{run.name}\n{ratio:.3f}")
    figure.savefig(path, dpi=80)


def draw_repeats(results, path):
    figure, axis = plt.subplots(figsize=(5.5, 3.2), layout="constrained")
    for title, X, runs, by_repeats in results:
        if by_repeats:
            ratios = [inertia(X, run.labels) / inertia(X, runs[0].labels) for run in by_repeats]
            axis.plot(REPEATS, ratios, "o-", label=title)
    axis.axhline(1, color="grey", linestyle=":", label="k-means++")
    axis.set_xscale("log", base=2)
    axis.set_xticks(REPEATS, map(str, REPEATS))
    axis.set(xlabel="Repeats of the qbsolv-style solver", ylabel="Inertia ÷ that of k-means++")
    axis.legend(fontsize=8)
    figure.savefig(path, dpi=80)


def draw_bias(path, seed):
    X = make_blobs(
        [170, 15, 15], centers=[(0, 0), (6, 2.5), (6, -2.5)], cluster_std=[1, 0.5, 0.5], random_state=seed
    )[0]
    figure, axes = plt.subplots(1, 2, figsize=(6.5, 2.8), layout="constrained")
    for axis, objective in zip(axes, ("pairwise", "inertia"), strict=True):
        ours = QuboClustering(3, objective=objective, random_state=seed).fit(X)
        sizes = ", ".join(map(str, sorted(np.bincount(ours.labels_), reverse=True)))
        scatter(axis, X, ours.labels_, f'objective="{objective}"\nsizes {sizes}; inertia {ours.inertia_:.0f}')
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--figures", type=Path, default=Path(), help="where the figures go (default: here)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.figures.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("Agg")
    draw_bias(args.figures / "pairwise_bias.png", args.seed)  # first, so that no row pays for loading kernels

    results = []
    print("| Experiment | Method | Inertia ratio | Seconds | Note |\n|---|---|--:|--:|---|")
    for method, k, X in experiments(args.seed):
        title = f"{method.replace('_', '-').capitalize()}, N={len(X)}, K={k}"
        runs, by_repeats = compare(X, k, method, args.seed)
        results.append((title, X, runs, by_repeats))
        for run in runs:
            ratio = inertia(X, run.labels) / inertia(X, runs[0].labels)
            cells = [
                title if run is runs[0] else "",
                run.name,
                f"{ratio:.4f}",
                f"{run.seconds:.3f}",
                run.note,
            ]
            print("| " + " | ".join(cells) + " |", flush=True)
    print("\n| Repeats | " + " | ".join(map(str, REPEATS)) + " |\n|---|" + "--:|" * len(REPEATS))
    for title, X, runs, by_repeats in results:
        if by_repeats:
            ratios = [f"{inertia(X, run.labels) / inertia(X, runs[0].labels):.4f}" for run in by_repeats]
            print(f"| {title} | " + " | ".join(ratios) + " |")
    draw_clusters(results, args.figures / "paper_clusters.png")
    draw_repeats(results, args.figures / "paper_repeats.png")


if __name__ == "__main__":
    main()
