"""Check the guarantee of many random models by brute force.

python benchmarks/soundness.py 100000 --jobs 2    # at every scale, against the truth in fractions
python benchmarks/soundness.py 5000 --nested      # nested models near 1, by qdsl.testing.check
python benchmarks/soundness.py 5000 --tightened   # the first kind, after tighten
python benchmarks/soundness.py 1000 --linear      # integer programs after tighten, by check
python benchmarks/soundness.py --show 17          # one model, as Python
"""

import argparse
import random
import sys
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import exact_models
import oracle
import tightened_oracle
from oracle import OUTCOMES, Verdict

SHOWN = 20


def drawn(seed, kind):
    """A model's family, the model, and what audits it."""
    if kind in (None, "tightened"):
        audit = tightened_oracle.audit if kind else oracle.audit
        return exact_models.family_of(seed), exact_models.draw(seed), audit
    # These read private names. Without them, any release can be checked.
    if kind == "linear":
        import linear_models

        return kind, linear_models.draw(seed), lambda _: Verdict(linear_models.outcome(seed))
    from random_models import DATA, audit, draw_case

    if kind == "logic":
        from logic_models import draw_logic, outcome

        return (case := draw_logic(seed)).data, case, lambda case: Verdict(outcome(case))
    data = DATA[seed % len(DATA)]
    return data, draw_case(random.Random(seed), data), lambda case: Verdict(audit(case))


def trial(seed, kind):
    family, case, audit = drawn(seed, kind)
    try:
        verdict = audit(case)
    except Exception as error:
        verdict = Verdict("overstated", type(error).__name__, traceback.format_exc(limit=-2))
    return family, verdict


def show(seed, kind):
    family, verdict = trial(seed, kind)
    case = drawn(seed, kind)[1]
    print(case if kind in ("nested", "linear", "logic") else case.source + "\nprint(model.guarantee)")
    for line in ": ".join(filter(None, [family, *verdict])).splitlines():
        print("#", line)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, nargs="?", default=2000, help="how many models to draw")
    parser.add_argument("--seed", type=int, default=0, help="the first model's seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    for kind in ("nested", "tightened", "linear", "logic"):
        parser.add_argument(f"--{kind}", action="store_const", const=kind, dest="kind", help="see above")
    parser.add_argument("--family", choices=exact_models.FAMILIES, help="skip the other families' seeds")
    parser.add_argument("--list", choices=OUTCOMES, help="list the seeds of this outcome too")
    parser.add_argument("--show", type=int, nargs="+", metavar="SEED", help="print models and their verdicts")
    args = parser.parse_args()
    if args.show:
        for seed in args.show:
            show(seed, args.kind)
        return False

    seeds = range(args.seed, args.seed + args.count)
    seeds = [seed for seed in seeds if args.family in (None, exact_models.family_of(seed))]
    counts, listed = defaultdict(Counter), defaultdict(list)
    with ProcessPoolExecutor(args.jobs) as pool:
        trials = pool.map(partial(trial, kind=args.kind), seeds, chunksize=20)
        for seed, (family, verdict) in zip(tqdm(seeds, mininterval=5, disable=None), trials, strict=True):
            counts[family][verdict.outcome] += 1
            if verdict.kind or verdict.outcome == args.list:
                listed[verdict.outcome, verdict.kind, family].append(seed)

    counts["all"] = sum(counts.values(), Counter())
    print(f"{'':12}" + "".join(f"{outcome:>12}" for outcome in OUTCOMES))
    for family, row in counts.items():
        print(f"{family:12}" + "".join(f"{row[outcome]:12,}" for outcome in OUTCOMES))
    for key, found in sorted(listed.items()):
        print(f"{', '.join(filter(None, key))} ({len(found):,}):", *found[:SHOWN])
    return bool(counts["all"]["overstated"])


if __name__ == "__main__":
    sys.exit(main())
