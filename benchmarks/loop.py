"""A sampler in the loop: neal's results, beside those of RandomSampler in its place.

python benchmarks/loop.py DATA [--only NAME_OR_FAMILY ...] [--seeds 0 1 2] [--jobs 2]

DATA is the suite's folder. The families "fit" and "machine" need none of its files.
"""

import argparse
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import dimod
import neal
import numpy as np
import problems
from dwave.system.testing import MockDWaveSampler
from sklearn.datasets import load_diabetes, make_blobs
from sklearn.linear_model import Lasso

from qdsl import Binary, Const, Distance, OneHot, QdslError, Real

sys.path.append(str(Path(__file__).parent / "suite"))
from instances import instances


class Case(NamedTuple):
    """``measure`` takes a function from a model to a result, and gives the result and its gap."""

    name: str
    family: str
    measure: object
    arguments: dict = {}  # noqa: RUF012
    topology: tuple = ()


def gap(objective, best):
    return (objective - best) / (abs(best) or 1)


def of_instance(instance, solve):
    """Judged by NumPy alone."""
    formulation = instance.formulate()
    result = solve(formulation.H.compile())
    objective = formulation.objective(result.to_pandas()[formulation.labels].to_numpy()[0])
    assert result[0].feasible == (objective is not None), instance.name
    return result, np.inf if objective is None else gap(objective, instance.best)


def of_problem(make, solve):
    problem = make()
    result = solve(problem.H.compile())
    return result, gap(result[0].objective, problem.optimum) if result[0].feasible else np.inf


def lasso(solve):
    """The largest error in a weight, or infinity if the zeros differ."""
    A, b = load_diabetes(return_X_y=True)
    A, b, w = A / A.std(axis=0), (b - b.mean()) / b.std(), Real("w", -1, 1, shape=10, steps=8)
    exact = Lasso(alpha=10 / (2 * len(b)), fit_intercept=False, tol=1e-14, max_iter=10**6).fit(A, b).coef_
    result = solve((((A @ w - b) ** 2).sum() + 10 * abs(w).sum()).compile())
    found = result[0][w]
    return result, np.abs(found - exact).max() if ((found == 0) == (exact == 0)).all() else np.inf


def clustering(X, clusters, solve):
    """Against the built-in solver."""
    q = Binary("q", shape=(len(X), clusters))
    model = (Distance(X, q, normalize=True) + Const(OneHot(q))).compile()
    result = solve(model)
    return result, gap(result[0].objective, model.solve(seed=0).best.objective)


def cases(data):
    for each in instances(data):
        yield Case(each.name, each.family, partial(of_instance, each))
    for make in (problems.deviations, problems.hinge, problems.portfolio, problems.roster):
        yield Case(make.__name__.replace("roster", "shifts"), "fit", partial(of_problem, make))
    yield Case("lasso", "fit", lasso, {"refine": True, "max_bits": 64})
    many = partial(clustering, make_blobs(2000, centers=6, random_state=0)[0], 6)
    yield Case("2000-points", "machine", many, {"max_bits": 128, "precision": 4, "calls": 300})
    corners = list(product((-4, 4), repeat=2))
    few = partial(clustering, make_blobs(12, centers=corners, cluster_std=0.5, random_state=0)[0], 4)
    for topology in (("pegasus", 6), ("zephyr", 4, 4)):
        yield Case(f"12-points-{topology[0]}", "machine", few, {"calls": 10}, topology)


def sampler_of(case, random, seed):
    """A mock's own sampler is steepest descent."""
    inner = dimod.RandomSampler() if random else None
    if not case.topology:
        return inner or neal.SimulatedAnnealingSampler()
    shape = {"topology_type": case.topology[0], "topology_shape": case.topology[1:]}
    return MockDWaveSampler(
        **shape, substitute_sampler=inner, substitute_kwargs={"seed": seed}, exact_solver_cutoff=0
    )


def run(settings, job):
    case, random, seed = job
    arguments = {"calls": settings.calls, "num_reads": 10, "seed": seed} | case.arguments
    if not (random or case.topology):
        arguments["num_sweeps"] = settings.sweeps
    try:
        with warnings.catch_warnings(action="ignore"):
            result, found = case.measure(
                lambda model: model.solve(sampler_of(case, random, seed), **arguments)
            )
    except QdslError:
        return np.nan, np.nan, np.nan
    table = result.history.to_pandas()
    return found, table.bits.median(), table.own_seconds.sum() / table.sampler_seconds.sum()


def shown(case, value):
    if not np.isfinite(value):
        return "refused" if np.isnan(value) else "missed"
    return f"{value:.0e}" if case.name == "lasso" else f"{value:z.2%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="cases or families")
    for name, default in {"calls": 100, "sweeps": 1000, "jobs": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=str(default))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="0")
    settings = parser.parse_args()
    chosen = [each for each in cases(settings.data) if not settings.only or {*each[:2]} & {*settings.only}]
    print("| Model | neal | Random | Bits | Our time ÷ neal's |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(settings.jobs) as pool:
        runs = pool.map(partial(run, settings), product(chosen, (False, True), settings.seeds))
        for case in chosen:
            found = np.array([[next(runs) for _ in settings.seeds] for _ in range(2)])
            gaps = " | ".join(", ".join(shown(case, each) for each in column) for column in found[:, :, 0])
            bits, ratio = np.median(found[0, :, 1:], axis=0)
            print(f"| {case.name} | {gaps} | {bits:.0f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
