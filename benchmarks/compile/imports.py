"""What importing costs beside dimod, and what a whole small script does, each in a fresh process.

python benchmarks/compile/imports.py
"""

import os
import subprocess
import sys

RUNS = 15
WITH_BYTECODE = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package has
MODEL = "import qdsl; x = qdsl.Binary('x', shape=3); (x @ [1, 2, 3] + qdsl.{}).compile().to_bqm()"
SCRIPTS = {
    "import dimod": "import dimod",
    "import qdsl": "import qdsl",
    "import qdsl, and make a first BQM": MODEL.format("Const(x.sum() == 2)"),
    "the same with a ReLU": MODEL.format("ReLU(x @ [3, 5, 7] - 8)"),
}


def seconds(script):
    timed = f"import time; start = time.perf_counter(); {script}; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", timed], env=WITH_BYTECODE))


if __name__ == "__main__":
    rounds = [list(map(seconds, SCRIPTS.values())) for _ in range(RUNS)]
    best = list(map(min, zip(*rounds, strict=True)))
    print("| Script | Seconds | Over dimod's import |\n|---|--:|--:|")
    for name, each in zip(SCRIPTS, best, strict=True):
        print(f"| {name} | {each:.2f} | {each / best[0]:.2f} |")
