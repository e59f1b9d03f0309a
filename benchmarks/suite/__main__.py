"""How well plain neal solves each QUBO, beside those of dimod's and qiskit-optimization's converters.

python benchmarks/suite DATA [--only NAME_OR_FAMILY ...] [--columns COLUMN ...] [--jobs 2]

DATA holds the public instances, and an INDEX.tsv with the columns file, family, sense and best.

compile             H.compile()
feasible, optimum   tighten with that keep, given the best solution that can be found
...-unaided         the same, with no incumbent given
...-random          the same QUBO as with the incumbent, under dimod.RandomSampler
tuned               tune with neal, and then fresh reads of the QUBO that it chose
tuned-random        the same, with dimod.RandomSampler in both steps
dimod, qiskit       cqm_to_bqm and QuadraticProgramToQubo, at their default weights
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import reporting
from contenders import CONTENDERS
from instances import instances
from running import run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("--only", nargs="+", metavar="NAME", help="instances or families")
    add("--columns", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), metavar="COLUMN")
    add("--reads", type=int, default=100, help="100; with 0, only the sizes are measured")
    add("--sweeps", type=int, default=1000, help="1000")
    add("--calls", type=int, default=30, help="tune's calls, of 10 reads each: 30")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=1, help="how many instances run at once")
    add("--seconds", type=float, default=180, help="the cap on each run: 180")
    add("--gib", type=float, default=6, help="the cap on each run's memory: 6")
    add("--tighten", type=float, default=20, metavar="SECONDS", help="tighten's time_limit: 20")
    add("--search", type=float, default=20, metavar="SECONDS", help="each solver's time for an incumbent: 20")
    add("--cache", type=Path, default=Path(tempfile.gettempdir(), "qdsl-suite"), help="keeps the incumbents")
    add("--json", type=Path, help="also write every run to this file")
    settings = parser.parse_args()
    if not (settings.data / "INDEX.tsv").is_file():
        parser.error(f"{settings.data} has no INDEX.tsv")
    chosen = instances(settings.data)
    names = {name for each in chosen for name in (each.name, each.family)}
    if unknown := set(settings.only or ()) - names:
        parser.error(f"nothing is called {min(unknown)}: choose from {' '.join(sorted(names))}")
    chosen = [each for each in chosen if {each.name, each.family} & set(settings.only or names)]

    def measure(instance):
        runs = [run(instance, column, settings) for column in settings.columns]
        print("\n".join(map(reporting.details, runs)), flush=True)
        return runs

    print(reporting.table(reporting.DETAILS), flush=True)
    runs = []
    with ThreadPoolExecutor(settings.jobs) as pool:
        for found in pool.map(measure, chosen):
            runs += found
            if settings.json:
                settings.json.write_text(json.dumps(runs, indent=1))
    print("\n" + reporting.summary(runs))
    return any(each["ending"].startswith("failed") for each in runs)


if __name__ == "__main__":
    sys.exit(main())
