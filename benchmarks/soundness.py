"""Check the guarantee of many random models by brute force.

python benchmarks/soundness.py 100000 --jobs 2    # at every scale, against the truth in fractions
python benchmarks/soundness.py 5000 --nested      # nested models near 1, by qdsl.testing.check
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
from oracle import OUTCOMES, Verdict

SHOWN = 20


def drawn(seed, nested):
    """A model's family, the model, and what audits it."""
    if not nested:
        return exact_models.family_of(seed), exact_models.draw(seed), oracle.audit
    # This one reads private names. Without it, any release can be checked.
    from random_models import DATA, audit, draw_case

    data = DATA[seed % len(DATA)]
    return data, draw_case(random.Random(seed), data), lambda case: Verdict(audit(case))


def trial(seed, nested):
    family, case, audit = drawn(seed, nested)
    try:
        verdict = audit(case)
    except Exception as error:
        verdict = Verdict("overstated", type(error).__name__, traceback.format_exc(limit=-2))
    return family, verdict


def show(seed, nested):
    family, verdict = trial(seed, nested)
    case = drawn(seed, nested)[1]
    print(case if nested else case.source + "\nprint(model.guarantee)")
    for line in ": ".join(filter(None, [family, *verdict])).splitlines():
        print("#", line)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, nargs="?", default=2000, help="how many models to draw")
    parser.add_argument("--seed", type=int, default=0, help="the first model's seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--nested", action="store_true", help="draw from tests/random_models.py")
    parser.add_argument("--family", choices=exact_models.FAMILIES, help="skip the other families' seeds")
    parser.add_argument("--list", choices=OUTCOMES, help="list the seeds of this outcome too")
    parser.add_argument("--show", type=int, nargs="+", metavar="SEED", help="print models and their verdicts")
    args = parser.parse_args()
    if args.show:
        for seed in args.show:
            show(seed, args.nested)
        return False

    seeds = range(args.seed, args.seed + args.count)
    seeds = [seed for seed in seeds if args.family in (None, exact_models.family_of(seed))]
    counts, listed = defaultdict(Counter), defaultdict(list)
    with ProcessPoolExecutor(args.jobs) as pool:
        trials = pool.map(partial(trial, nested=args.nested), seeds, chunksize=20)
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
