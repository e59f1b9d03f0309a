"""The built-in solver beside plain neal, HiGHS and CP-SAT, in equal time.

python benchmarks/answers DATA [--cp-sat PYTHON] [--only NAME ...] [--seeds 3] [--seconds 3]

DATA is the suite's folder, and PYTHON an interpreter that has OR-Tools and SciPy.
"""

import argparse
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import neal
import numpy as np
from families import FAMILIES
from scipy import sparse

from qdsl import QdslError, QdslWarning
from qdsl.targets.milp import Milp

sys.path.append(str(Path(__file__).parents[1] / "suite"))
from instances import instances

NOTHING = np.inf, False


def reached(result):
    """The objective, and whether it is proven optimal."""
    return (result[0].objective, result.optimal) if len(result) and result[0].feasible else NOTHING


def by_highs(model, seconds):
    try:
        return reached(model.solve("highs", time_limit=seconds))
    except QdslError:  # too large to linearise
        return NOTHING


def by_cp_sat(model, seconds, python):
    """It gets the MILP that HiGHS gets, and its point is judged by the model."""
    compiled = model._compiled
    milp = Milp.of(compiled.centred)
    with TemporaryDirectory() as name:
        folder, fields = Path(name), ("lower", "upper", "cost", "row_lower", "row_upper", "integer")
        np.savez(folder / "milp.npz", **{field: getattr(milp, field) for field in fields})
        sparse.save_npz(folder / "matrix.npz", milp.matrix)
        subprocess.run([python, Path(__file__).with_name("cp_sat.py"), folder, str(seconds)], check=True)
        if not (folder / "answer.npz").exists():
            return NOTHING
        answer = dict(np.load(folder / "answer.npz"))
    point = np.rint(answer["values"][np.searchsorted(milp.numbers, compiled.layout.variables)]).astype(int)
    return reached(model.decode(compiled.complete(point[:, None]), "BINARY"))[0], bool(answer["optimal"])


def problems(folder):
    """Each with its least known objective, or infinity."""
    yield from ((each.name, lambda each=each: each.formulate().H, each.best) for each in instances(folder))
    for family in FAMILIES:
        yield family.__name__, lambda family=family: family(np.random.default_rng(1)), np.inf


def gap(objective, best, is_proven=False):
    if np.isinf(objective):
        return "–"
    excess = (objective - best) / (abs(best) or 1)
    shown = "0" if excess < 1e-9 else f"{float(f'{100 * excess:.2g}'):,g}%" if best else f"+{excess:g}"
    return shown + "✓" * is_proven


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cp-sat", metavar="PYTHON")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", QdslWarning)
    print("| Model | Median | Worst | neal | HiGHS | CP-SAT |\n|---|--:|--:|--:|--:|--:|")
    for name, formulate, best in problems(args.data):
        if args.only and name not in args.only:
            continue
        model = formulate().compile()
        ours = [reached(model.solve(seed=seed, time_limit=args.seconds))[0] for seed in range(args.seeds)]
        sampled = model.solve(
            neal.SimulatedAnnealingSampler(), seed=0, num_reads=10**4, time_limit=args.seconds
        )
        peers = [(reached(sampled)[0], False), by_highs(model, args.seconds)]
        peers += [by_cp_sat(model, args.seconds, args.cp_sat)] if args.cp_sat else []
        best = min(best, *ours, *(objective for objective, _ in peers))
        cells = [
            gap(np.median(ours), best),
            gap(max(ours), best),
            *(gap(o, best, proof) for o, proof in peers),
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
