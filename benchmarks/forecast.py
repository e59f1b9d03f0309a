"""Precision reports and ``quantize`` against the true ground states of rounded models.

    python benchmarks/forecast.py verdict              # models of 17 to 24 bits, at several widths
    python benchmarks/forecast.py verdict --search     # the same, with the report made to search
    python benchmarks/forecast.py verdict --blocks 12  # hundreds of bits, in blocks that can be enumerated
    python benchmarks/forecast.py rounding             # quantize against rounding to nearest

The truth owes nothing to qdsl's reports: exported coefficients are rounded here, and every state of each
connected part is tried. A model is good if its ground states are feasible and optimal after rounding.
"""

import argparse
import time
import warnings
from collections import Counter

import numpy as np
from scipy.sparse.csgraph import connected_components

from qdsl import Abs, Binary, Const, Distance, Integer, Machine, OneHot, QdslWarning, Spin
from qdsl.hardware import states


def spin_glass(name, n, rng):
    s = Spin(name, shape=n)
    return s @ np.triu(rng.normal(size=(n, n)), 1) @ s + s @ rng.normal(size=n)


def least_squares(name, n, rng):
    x, A = Binary(name, shape=n), rng.normal(size=(n // 2, n))
    return ((A @ x - A @ (rng.random(n) < 0.3) - 0.3 * rng.normal(size=n // 2)) ** 2).sum()


def clustering(name, n, rng):
    q = Binary(name, shape=(n // 3, 3))
    return Distance(rng.normal(size=(n // 3, 2)), q) + Const(OneHot(q))


def knapsack(name, n, rng):
    x, sizes = Binary(name, shape=n - 5), rng.integers(1, 9, n - 5)
    return -x @ rng.uniform(1, 9, n - 5) + Const(x @ sizes <= 24)


def portfolio(name, n, rng):
    x, factors = Binary(name, shape=n), rng.normal(size=(n, 4))
    return x @ (factors @ factors.T) @ x - x @ rng.uniform(0, 8, n) + Const(x.sum() == n // 4)


def partition(name, n, rng):
    return (Spin(name, shape=n) @ rng.integers(50, 100 * rng.integers(1, 100), n)) ** 2


def max_cut(name, n, rng):
    s = Spin(name, shape=n)
    return s @ np.triu(rng.integers(1, 1000, (n, n)) * (rng.random((n, n)) < 0.4), 1) @ s


def independent_set(name, n, rng):
    x, (u, v) = Binary(name, shape=n), np.nonzero(np.triu(rng.random((n, n)) < 0.25, 1))
    return -x @ rng.lognormal(size=n) + Const(x[u] + x[v] <= 1)


def assignment(name, n, rng):
    q = Binary(name, shape=(n // 4, 4))
    costs = (q * rng.exponential(size=q.shape)).sum() + 0.3 * (q.sum(axis=0) ** 2).sum()
    return costs + Const(OneHot(q))


def balance(name, n, rng):
    x, loads = Binary(name, shape=n - 6), rng.integers(-1, 2, n - 6)
    return x @ rng.normal(size=n - 6) + 0.7 * Abs(x @ loads - 1)


def colouring(name, n, rng):
    q = Binary(name, shape=(n // 3, 3))
    u, v = np.nonzero(np.triu(rng.random((n // 3, n // 3)) < 0.8, 1))
    return (q[u] * q[v] * rng.uniform(0.5, 2, (len(u), 3))).sum() + Const(OneHot(q))


def integer_fit(name, n, rng):
    k, A = Integer(name, -4, 3, shape=n // 3), rng.normal(size=(n, n // 3))
    return ((A @ k - A @ rng.uniform(-3, 2, n // 3)) ** 2).sum()


# The search and the choice of rounding were developed on the first seven, and never on the default seed.
FAMILIES = [spin_glass, least_squares, clustering, knapsack, portfolio, partition, balance]
FAMILIES += [max_cut, independent_set, assignment, colouring, integer_fit]


def draw(family, sizes, rng, blocks=1):
    while True:
        H = sum(family(f"x{block}", rng.choice(sizes), rng) for block in range(blocks))
        if blocks * min(sizes) <= (model := H.compile()).num_variables <= blocks * max(sizes) or blocks > 1:
            return model


def every_energy(linear, upper):
    """Pattern k has bit i set where k does."""
    energies = np.zeros(1)
    for bit in range(len(linear)):
        field = linear[bit : bit + 1]
        for coupling in upper[:bit, bit]:
            field = np.concatenate([field, field + coupling])
        energies = np.concatenate([energies, energies + field])
    return energies


def ties(linear, upper):
    energies = every_energy(linear, upper)
    return np.flatnonzero(energies <= energies.min() + 1e-13 * (np.abs(linear).sum() + np.abs(upper).sum()))


def as_bits(numbers, size):
    return np.asarray(numbers)[..., None] >> np.arange(size) & 1


def as_qubo(h, J):
    return 2 * (h - J.sum(axis=0) - J.sum(axis=1)), 4 * J


def to_nearest(model, machine):
    """The QUBO that the machine gets from the model as it stands."""
    linear, upper, _ = model.to_arrays(machine.vartype)
    form = linear, upper.toarray()
    tops = 2 ** ((machine.field_bits or machine.bits) - 1) - 1, 2 ** (machine.bits - 1) - 1
    scale = min(top / np.abs(each).max() for top, each in zip(tops, form, strict=True) if each.any())
    if scale < 1 or any((each != np.rint(each)).any() for each in form):
        form = [np.rint(each * scale) for each in form]
    return as_qubo(*form) if machine.vartype == "SPIN" else form


def is_good(model, rounded):
    linear, upper, _ = model.to_arrays()
    count, part = connected_components(upper, directed=False)
    best, worst, upper = *np.zeros((2, len(linear)), dtype=int), upper.toarray()
    for bits in (np.flatnonzero(part == each) for each in range(count)):
        exact = every_energy(linear[bits], upper[np.ix_(bits, bits)])
        tied = ties(rounded[0][bits], rounded[1][np.ix_(bits, bits)])
        best[bits], worst[bits] = as_bits([exact.argmin(), tied[exact[tied].argmax()]], len(bits))
    optimum, found = (model.decode(each[None])[0] for each in (best, worst))
    return found.feasible and found.objective <= optimum.objective + 1e-9 * (1 + abs(optimum.objective))


def verdict(options):
    if options.search:
        states.MAX_ENUMERATED = 0
    columns = [
        "models",
        "good",
        "ok",
        "ok but bad",
        "good refused",
        "of those, for terms",
        "bad",
        "loss shown",
    ]
    columns += ["false loss"]
    print(f"{'family':16}", *columns, sep="  ")
    total, seconds = Counter(), []
    for number, family in enumerate(FAMILIES):
        tally = Counter()
        for index in range(options.models):
            rng = np.random.default_rng([options.seed, number, index])
            model = draw(family, range(17, 25 if options.blocks == 1 else 19), rng, options.blocks)
            machine = Machine("test", bits=options.bits[index % len(options.bits)])
            started, report = time.process_time(), model.precision(machine)
            ok, shown = report.ok, report.excess > 0
            seconds.append(time.process_time() - started)
            good = is_good(model, to_nearest(model, machine))
            refused = good and not ok
            counts = 1, good, ok, ok and not good, refused, refused and report.lost + report.swamped > 0
            tally.update(
                dict(zip(columns, (*counts, not good, shown and not good, shown and good), strict=True))
            )
        total.update(tally)
        print(
            f"{family.__name__:16}",
            *(f"{tally[each]:{len(each)}d}" for each in columns),
            sep="  ",
            flush=True,
        )
    print(f"{'all':16}", *(f"{total[each]:{len(each)}d}" for each in columns), sep="  ")
    print(f"CPU seconds for a verdict: median {np.median(seconds):.2f}, most {max(seconds):.2f}")


def outcome(model, qubo):
    """The share of the ground states that are infeasible, and the others' mean objective."""
    tied = ties(*qubo)
    table = model.decode(as_bits(tied[:: len(tied) // 2000 + 1 | 1], model.num_variables)).sampleset.record
    return np.mean(~table.feasible), table.objective[
        table.feasible
    ].mean() if table.feasible.any() else np.nan


def rounding(options):
    print("Mean excess where both are feasible, and the share of infeasible ground states")
    print(f"{'family':16}  bits  {'nearest':>18}  {'quantize':>18}")
    for number, family in enumerate(FAMILIES):
        rngs = (np.random.default_rng([options.seed, number, index]) for index in range(options.models))
        models = [draw(family, range(14, 17), rng) for rng in rngs]
        optima = np.array([model.solve().best.objective for model in models])
        for bits in options.bits:
            machine = Machine("test", bits, options.field_bits, vartype=options.vartype)
            found = []
            for seed, model in enumerate(models):
                linear, upper, _ = model.quantize(machine, seed).to_arrays()
                found.append(
                    [outcome(model, each) for each in (to_nearest(model, machine), (linear, upper.toarray()))]
                )
            infeasible, objective = np.array(found).T
            both = ~np.isnan(objective).any(axis=0)
            excess = (objective - optima)[:, both].sum(axis=1) / max(both.sum(), 1)
            cells = (
                f"{mean:11.4g} {share:6.0%}"
                for mean, share in zip(excess, infeasible.mean(axis=1), strict=True)
            )
            print(f"{family.__name__:16}  {bits:4}", *cells, sep="  ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["verdict", "rounding"])
    parser.add_argument("--models", type=int, default=40, help="of each family")
    parser.add_argument("--bits", type=int, nargs="+")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--search", action="store_true", help="do not let the report enumerate")
    parser.add_argument("--blocks", type=int, default=1, help="independent parts of each model")
    parser.add_argument("--vartype", choices=["SPIN", "BINARY"], default="SPIN", help="for rounding")
    parser.add_argument("--field-bits", type=int, help="for rounding")
    options = parser.parse_args()
    options.bits = options.bits or ([4, 6, 8, 10, 12, 14, 16, 20] if options.task == "verdict" else [4, 6, 8])
    warnings.simplefilter("ignore", QdslWarning)  # too few bits show in the figures
    {"verdict": verdict, "rounding": rounding}[options.task](options)


if __name__ == "__main__":
    main()
