"""How many points can be clustered on n-bit hardware: ``quantize`` against rounding to nearest.

    python benchmarks/precision.py                  # the table, and docs/figures/precision.png
    python benchmarks/precision.py --clusters 3 --bits 6 --sizes 2000 --figure ""
    python benchmarks/precision.py --speed          # a report on 12M terms against to_bqm

The data are unit-variance blobs with centres evenly spaced on a circle of radius 5. Each rounded model's
exported Ising coefficients go to dwave-neal, whose single spin flips can leave the feasible set. Nothing
is repaired or polished: the read of least energy must be feasible, with an adjusted Rand index (ARI) of
0.95 or more against the blobs. A size passes if that holds on most of its data sets.
"""

import argparse
import time
import warnings
from pathlib import Path

import dimod
import neal
import numpy as np
from sklearn.metrics import adjusted_rand_score

from qdsl import Binary, Const, Distance, OneHot, QdslWarning

SIZES = [8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 2000]
PASS = 0.95


def blobs(points, clusters, seed):
    truth = np.arange(points) % clusters
    angles = 2 * np.pi * truth / clusters
    rng = np.random.default_rng([seed, points, clusters])
    positions = 5 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(size=(points, 2))
    order = rng.permutation(points)  # so that the order of the rows gives nothing away
    return positions[order], truth[order]


def paper(X, q, bits, seed):
    """Weight N − K on normalised distances, scaled to the range and rounded to nearest."""
    points, clusters = q.shape
    return to_nearest(Distance(X, q, normalize=True) + Const(OneHot(q), weight=points - clusters), bits)


def derived(X, q, bits, seed):
    """The same with the derived weight, which is far lighter."""
    return to_nearest(Distance(X, q) + Const(OneHot(q)), bits)


def to_nearest(H, bits):
    h, J, _ = H.compile().to_arrays("SPIN")
    scale = (2 ** (bits - 1) - 1) / max(np.abs(h).max(), np.abs(J.data).max())
    J.data = np.rint(J.data * scale)
    J.eliminate_zeros()
    return np.rint(h * scale), J


def quantize(X, q, bits, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QdslWarning)  # too few bits shows as a failure below
        h, J, _ = (Distance(X, q) + Const(OneHot(q))).compile().quantize(bits, seed=seed).to_arrays("SPIN")
    return h, J


RECIPES = {"quantize": quantize, "derived": derived, "paper": paper}


def score(recipe, points, clusters, bits, seed, options):
    """The ARI of the best read, or None if it is infeasible."""
    X, truth = blobs(points, clusters, seed)
    h, J = recipe(X, Binary("q", shape=(points, clusters)), bits, seed)
    values = np.append(h, J.data)
    assert (values == np.rint(values)).all() and np.abs(values).max() < 2 ** (bits - 1)
    J = J.tocoo()
    bqm = dimod.BQM.from_numpy_vectors(h, (J.row, J.col, J.data), 0.0, "SPIN")
    reads = neal.SimulatedAnnealingSampler().sample(
        bqm, num_reads=max(1, options.effort // points), num_sweeps=options.sweeps, seed=seed
    )
    best = reads.first.sample
    chosen = np.array([best[bit] > 0 for bit in range(len(h))]).reshape(points, clusters)
    return adjusted_rand_score(truth, chosen.argmax(axis=1)) if (chosen.sum(axis=1) == 1).all() else None


def largest_size(recipe, clusters, bits, options):
    """The largest size that passes, with its scores. Past 64 points, two failures in a row end the search."""
    found, failures, allowed = (0, []), 0, (options.seeds - 1) // 2
    for points in sorted(size for size in options.sizes if size > clusters):
        scores = []
        while len(scores) < options.seeds and misses(scores) <= allowed:
            scores.append(score(recipe, points, clusters, bits, len(scores), options))
        if misses(scores) <= allowed:
            found, failures = (points, scores), 0
            continue
        if options.verbose:
            print(f"    {recipe.__name__} fails at N={points}: {shown(scores)}", flush=True)
        failures += 1
        if failures >= 2 and points > 64:
            break
    return found


def misses(scores):
    return sum(each is None or each < PASS for each in scores)


def shown(scores):
    return " ".join("infeasible" if each is None else f"{each:.3f}" for each in scores)


def draw(found, options):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.5 * len(options.clusters) + 0.5, 2.8), layout="constrained")
    panels = figure.subplots(1, len(options.clusters), sharey=True, squeeze=False)[0]
    for axes, clusters in zip(panels, options.clusters, strict=True):
        for name, marker in zip(options.recipes, "o^s", strict=False):
            sizes = [found[RECIPES[name], clusters, bits] or np.nan for bits in options.bits]
            axes.plot(options.bits, sizes, marker=marker, label=name)
        axes.set(title=f"K = {clusters}", xlabel="bits", yscale="log", xticks=options.bits)
        axes.set_xlim(min(options.bits) - 0.3, max(options.bits) + 0.3)
        axes.set_yticks([8, 32, 128, 512, 2000], ["8", "32", "128", "512", "2000"])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels[0].set_ylabel(f"largest N with ARI ≥ {PASS}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(options.figure, dpi=80)


def speed():
    X, _ = blobs(2000, 6, 0)
    q = Binary("q", shape=(2000, 6))
    model = (Distance(X, q) + Const(OneHot(q))).compile()
    jobs = {
        "to_bqm": model.to_bqm,
        "precision(bits=6), every figure": lambda: figures(model.precision(bits=6)),
        "precision(bits=6), printed with advice": lambda: repr(model.precision(bits=6)),
        "precision(bits=32), printed": lambda: repr(model.precision(bits=32)),
        "plot": model.plot,
    }
    print(f"{model.num_interactions:,} couplings; the best of 3 runs")
    best = {}
    for name, job in jobs.items():
        runs = []
        for _ in range(3):
            start = time.perf_counter(), time.process_time()
            result = job()
            runs.append((time.perf_counter() - start[0], time.process_time() - start[1]))
            del result
        best[name] = wall, cpu = np.min(runs, axis=0)
        ratios = best[name] / best["to_bqm"]
        print(f"{name:40} {wall:5.2f} s ({ratios[0]:.2f}x)   CPU {cpu:5.2f} s ({ratios[1]:.2f}x)")


def figures(report):
    return report.ok, report.problems, report.bits_needed, report.error, report.by_origin


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--clusters", type=int, nargs="+", default=[3, 4, 6])
    parser.add_argument("--bits", type=int, nargs="+", default=[4, 5, 6, 7, 8])
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--seeds", type=int, default=3, help="data sets for each size")
    parser.add_argument("--effort", type=int, default=128, help="N points get effort // N reads, or one")
    parser.add_argument("--sweeps", type=int, default=10_000)
    parser.add_argument("--figure", default=Path(__file__).parents[1] / "docs" / "figures" / "precision.png")
    parser.add_argument("--verbose", action="store_true", help="also show the sizes that fail")
    options = parser.parse_args()
    if options.speed:
        return speed()
    found = {}
    print("K  bits  recipe    largest N  ARI of each data set")
    for clusters in options.clusters:
        for bits in options.bits:
            for recipe in map(RECIPES.get, options.recipes):
                size, scores = largest_size(recipe, clusters, bits, options)
                found[recipe, clusters, bits] = size
                print(
                    f"{clusters}  {bits:4}  {recipe.__name__:8}  {size or 'none':>9}  {shown(scores)}",
                    flush=True,
                )
    if options.figure:
        draw(found, options)


if __name__ == "__main__":
    main()
