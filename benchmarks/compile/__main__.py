"""Time from data to a dimod model, for qdsl, its peers and hand-written NumPy.

python benchmarks/compile [--only WORKLOAD ...] [--tools TOOL ...] [--seconds 120] [--gib 12]
python benchmarks/compile --scaling PICTURE

Each figure is the best of several warm runs, in a process of its own under the time and memory caps.
"""

import argparse
import itertools
import math

from measuring import BUILDERS, isolated
from small import SMALL
from workloads import LARGE, SCALING

WORKLOADS = SMALL | LARGE
TOOLS = (
    "floor",
    "qdsl",
    "qdsl_einsum",
    "qdsl_matmul",
    "qdsl_afresh",
    "to_arrays",
    "pyqubo",
    "compat",
    "dimod",
    "qubovert",
)
ROUNDS, SLOW_SECONDS = 3, 5.0


def in_turns(make, tools, seconds, gib):
    """The tools take turns, so that a slow spell of the machine does not fall on one alone."""
    kind = getattr(make, "func", make)
    found = {
        tool: isolated(make, tool, seconds, gib)
        for tool in tools
        if getattr(kind, BUILDERS.get(tool, tool), None)
        and not (tool == "to_arrays" and hasattr(kind, "prepare_qdsl"))
    }
    quick = [tool for tool, run in found.items() if run and run["seconds"] < SLOW_SECONDS]
    for tool in quick * (ROUNDS - 1):
        again = isolated(make, tool, seconds, gib)
        if again and again["seconds"] < found[tool]["seconds"]:
            found[tool] = again
    return found


def compare(names, tools, seconds, gib):
    print("| Workload | Tool | Time | Over the floor | Over qdsl | Peak memory |\n|---|---|---|---|---|---|")
    for name in names:
        found = in_turns(WORKLOADS[name], tools, seconds, gib)
        energies = [each["energy"] for each in found.values() if each and each["energy"] is not None]
        if not all(math.isclose(energy, energies[0], rel_tol=1e-9) for energy in energies):
            raise SystemExit(f"{name}: the tools built different models: {found}")
        for tool, each in found.items():
            if each is None:
                print(f"| {name} | {tool} | over a cap | | | |", flush=True)
                continue
            ratios = [
                f"{each['seconds'] / found[base]['seconds']:.3g}" if found.get(base) else ""
                for base in ("floor", "qdsl")
            ]
            cells = [name, tool, f"{each['seconds']:.3g} s", *ratios, f"{each['peak']:,.0f} MiB"]
            print(f"| {' | '.join(cells)} |", flush=True)


def best_runs(sizes, tool, seconds, gib):
    rounds = [[isolated(make, tool, seconds, gib) for _, make in sizes] for _ in range(ROUNDS)]
    return [min(tries, key=lambda run: run["seconds"]) for tries in zip(*rounds, strict=True)]


def growth(runs, key):
    return [round(b[key] / a[key] * 10 * a["terms"] / b["terms"], 1) for a, b in itertools.pairwise(runs)]


def scaling(picture, seconds, gib):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for name, sizes in SCALING.items():
        runs = best_runs(sizes, "qdsl", seconds, gib)
        terms = [run["terms"] for run in runs]
        for axis, key, label in zip(
            axes, ("seconds", "added"), ("seconds", "MiB added at the peak"), strict=True
        ):
            axis.loglog(terms, [run[key] for run in runs], "o-", label=name)
            axis.set(xlabel="couplings", ylabel=label)
            print(f"{name}: ten times the terms multiplies {label} by {growth(runs, key)}")
        if hasattr(sizes[0][1].func, "floor"):
            floors = best_runs(sizes, "floor", seconds, gib)
            print(f"{name}: and the floor's seconds by {growth(floors, 'seconds')}")
    axes[0].legend()
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--gib", type=float, default=12)
    parser.add_argument("--scaling", metavar="PICTURE")
    arguments = parser.parse_args()
    if arguments.scaling:
        scaling(arguments.scaling, arguments.seconds, arguments.gib)
    else:
        names = [name for name in WORKLOADS if any(part in name for part in arguments.only)]
        compare(names, arguments.tools, arguments.seconds, arguments.gib)
