"""Check the guarantee of many random models by brute force.

python benchmarks/soundness.py 20000
"""

import argparse
import itertools
import random
import sys
import traceback
from collections import Counter
from pathlib import Path

from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from random_models import DATA, audit, draw_case


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int, help="how many models to check")
    parser.add_argument("--seed", type=int, default=0, help="the first model's seed")
    args = parser.parse_args()

    counts, plain = Counter(), Counter()
    progress = tqdm(total=args.count, mininterval=5)
    for seed in itertools.count(args.seed):
        case = draw_case(random.Random(seed), DATA[seed % len(DATA)])
        try:
            outcome = audit(case)
        except Exception as error:
            outcome = "overstated" if isinstance(error, AssertionError) else "crashed"
            progress.write(f"# seed {seed}\n{case}\n{traceback.format_exc(limit=-2)}")
        counts[outcome] += 1
        if outcome not in ("too large", "refused"):
            counts["checked"] += 1
            plain[outcome] += case.plain and case.data == "whole"
            progress.update()
        if counts["checked"] == args.count:
            break
    progress.close()

    for name in ("checked", "exact", "too large", "refused", "overstated", "crashed"):
        print(f"{name:12}{counts[name]:8,}")
    share = plain["exact"] / max(plain.total(), 1)
    print(f"exact on whole data with default settings: {share:.1%} of {plain.total():,}")
    return bool(counts["overstated"] or counts["crashed"])


if __name__ == "__main__":
    sys.exit(main())
