"""Models that release 0.1.0 got wrong, with ordinary ones like them, and the script that saves them.

With that release first on the path, ``python tests/formats/old_models.py`` writes ``old_models.tar.xz``.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np

from qdsl import Binary, Const, Integer, Placeholder, Real, ReLU

ARCHIVE = Path(__file__).with_name("old_models.tar.xz")
T = 1_700_000_000

a, b, c = map(Binary, "abc")
n, t, p = Integer("n", 0, 7), Integer("t", T, T + 7), Placeholder("p", upper=9)
year = Integer("year", 2020, 2027)
money = 600000000.25 * a + 400000000.25 * b + 0.25 * c

# Each has a variable a and a part 'c'. With it is a word of the reason that it is not proven.
FAULTY = {
    "big_m": (50 * a - n + Const(0.1 * n <= 1e9 * a, "c"), "dropped"),
    "big_m_real": (
        a - Real("g", 0, 0.2, steps=4) + Const(Real("g", 0, 0.2, steps=4) <= 1e9 * a, "c"),
        "dropped",
    ),
    "money": (Const(money <= 1e9, "c") - p * (a + b + c), "dropped"),
    "small_timestamp": (a + T - t + Const(1e-9 * (t + 0.5) <= 1e-9 * (T + 6), "c"), "dropped"),
    "limit": (Const(1e9 * a + 1e9 * b <= 1e9 - 0.5, "c") - a - b, "too wide"),
    "float32": (Const(np.float32(0.1) * (a + b) <= 0.2, "c") - a - b, "float32"),
    "tiny": (Const(1e-170 * (a + b) <= 1e-170, "c") - a - 2 * b, "squares"),
    "product": (a + Const((t - T - 3) * (t - T - 4) <= 2, "c"), "lost digits"),
    "kink": (ReLU(0.05 * b - 1e12 * a, label="c") - b / 50, "kink"),
}
SOUND = {
    "always": Const(a + b + c <= 5, "c") + Const(0.1 * n + a >= 0) + Const(2500 * a + 99.5 * n <= 10**5) - a,
    "always_whole": Const(t + a >= T, "c") + Const(n <= 7 + 10**9 * a) + t - T,
    "years": 0.1 * (year - 2023) * (year - 2025) + Const(0.5 * year + a <= 1012.25, "c"),
    "cut_off": Const(0.3333333333 * (a + b + c) <= 0.6666666667, "c") - a - b - c,
}
OFF_GRID = Const(money <= 600000000.25, "c") - 3 * a - c


def models():
    found = {name: H.compile() for name, (H, _) in FAULTY.items()}
    found |= {name: H.compile() for name, H in (SOUND | {"off_grid": OFF_GRID}).items()}
    quantized = {f"{name}_quantized": found[name].quantize(12, seed=0) for name in ("big_m", "always")}
    return found | quantized | {"scale": (-a + Const(a == 0) + 1e5).compile().quantize(6, seed=0)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models().items():
            model.save(Path(folder, name))
        shutil.make_archive(Path(__file__).with_suffix(""), "xztar", folder)
