"""The built-in solver beside neal and a tool made for each problem, on problems with known answers.

python benchmarks/solver.py DATA [--seeds 10] [--seconds 3] [--only NAME ...] [--no-neal]

DATA holds G1.txt, bqp50.txt, burma14.tsp, nug12.dat and knapPI_1_100_1000_1.txt.
"""

import argparse
import time
from pathlib import Path

import neal
import numpy as np
from problems import clustering, suite


def timed(function, *args, **options):
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def neal_for(model, seconds, seed):
    """Default reads, one after another, until the time is up."""
    end = time.perf_counter() + seconds
    samples = neal.SimulatedAnnealingSampler().sample(
        model.to_bqm(), num_reads=10_000, seed=seed, interrupt_function=lambda: time.perf_counter() > end
    )
    return model.decode(samples)


def gap(objective, optimum):
    return (objective - optimum) / abs(optimum)


def reached(result):
    return result[0].objective if result[0].feasible else np.inf


def percent(gaps):
    return "infeasible" if np.isinf(gaps) else f"{100 * gaps:.3g}%" if gaps > 1e-9 else "0"


def quality(problems, seeds, seconds, with_neal):
    print(
        "| Problem | Bits | Median gap | Worst gap | neal's median gap | Peer | Its gap | Its seconds "
        "| Target | Seeds on target | Longest |"
    )
    print("|---" * 11 + "|")
    for problem in problems:
        model = problem.H.compile()
        model.solve(sweeps=0)
        limit = seconds * problem.share
        runs = [timed(model.solve, seed=seed, time_limit=0.95 * limit) for seed in range(seeds)]
        gaps = np.array([gap(reached(result), problem.optimum) for result, _ in runs])
        neals = [gap(reached(neal_for(model, limit, seed)), problem.optimum) for seed in range(3 * with_neal)]
        objective, spent = np.median([timed(problem.peer.solve, limit) for _ in range(3)], axis=0)
        print(
            f"| {problem.name} | {model.num_variables:,} | {percent(np.median(gaps))} "
            f"| {percent(gaps.max())} | {percent(np.median(neals)) if neals else ''} "
            f"| {problem.peer.name} | {percent(gap(objective, problem.optimum))} | {spent:.2g} "
            f"| {percent(problem.target)} | {np.count_nonzero(gaps <= problem.target + 1e-9)}/{seeds} "
            f"| {max(took for _, took in runs):.2f} s |",
            flush=True,
        )


def large_clustering(seeds):
    model = clustering(2000, 6).compile()
    bqm = model.to_bqm()
    samples, took = timed(neal.SimulatedAnnealingSampler().sample, bqm, seed=0)
    runs = [timed(model.solve, seed=seed, time_limit=min(3, took / 10) * 0.85) for seed in range(seeds)]
    energies = np.array([result.best.energy for result, _ in runs])
    theirs, longest = samples.first.energy, max(each for _, each in runs)
    print(f"\nClustering, N=2000, K=6: one neal read takes {took:.1f} s and reaches {theirs:,.0f}.")
    print(f"Within {longest:.2f} s, {np.count_nonzero(energies < theirs)}/{seeds} seeds are lower;", end=" ")
    print(f"the worst reaches {energies.max():,.0f}.")


def unstructured(problems, seeds):
    """The time to match the median energy of neal's reads, with the shortest reads that do."""
    print("\n| Problem | neal's median energy | A neal read | Ours, to match it |\n|---|---|---|---|")
    for problem in problems:
        model = problem.H.compile()
        bqm, reads = model.to_bqm(), 4 * seeds
        samples, took = timed(neal.SimulatedAnnealingSampler().sample, bqm, num_reads=reads, seed=0)
        target = np.median(samples.record.energy)
        for sweeps in (10, 30, 100, 200, 300, 500, 700, 1000, 1500, 2000, 4000):
            start = time.process_time()  # summed over the cores, since neal uses one
            result = model.solve(seed=0, num_reads=reads, sweeps=sweeps)
            ours = time.process_time() - start
            if np.median([solution.energy for solution in result]) <= target + 1e-9:
                break
        else:
            ours = np.inf
        print(
            f"| {problem.name} | {target:,.0f} | {1e3 * took / reads:.2f} ms | {1e3 * ours / reads:.2f} ms |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--no-neal", action="store_true")
    arguments = parser.parse_args()

    def wanted(name):
        return not arguments.only or any(part in name for part in arguments.only)

    everything = suite(arguments.data)
    quality(
        [each for each in everything if wanted(each.name)],
        arguments.seeds,
        arguments.seconds,
        not arguments.no_neal,
    )
    if wanted("clustering"):
        large_clustering(arguments.seeds)
    if wanted("unstructured"):
        unstructured([each for each in everything if each.name in ("G1", "bqp50 no. 1")], arguments.seeds)
