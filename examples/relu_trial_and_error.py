"""The ReLU paper leaves M and the slacks' range to trial and error. Here is each, too small and too large."""

import itertools

import matplotlib.pyplot as plt
import numpy as np

from qdsl import Abs, Real, ReLU

m = Real("m", -3, 3, steps=24)
grid = np.linspace(-3, 3, 25)
functions = {
    "mirrored ReLU\nmax(0, −m)": (lambda **knobs: ReLU(-m, **knobs), np.maximum(0, -grid)),
    "general ReLU\n2 max(0, m − 1)": (lambda **knobs: ReLU(m, 2, 1, **knobs), 2 * np.maximum(0, grid - 1)),
    "L1 norm\n|m|": (lambda **knobs: Abs(m, **knobs), np.abs(grid)),
}
# The slacks have 3 bits, so their steps are coarser than those of m, as they would be for real data.
trials = {
    "derived M and range": {},
    "M = 0.5, too small": {"weight": 0.5},
    "M = 40, too large": {"weight": 40},
    "z_max = 1.5, too small": {"z_max": 1.5},
    "z_max = 21, too large": {"z_max": 21},
}


def least_energies(model):
    """For each value of m, try every pattern of t, z1 and z2."""
    linear, upper, offset = model.to_arrays()
    bits = np.array(list(itertools.product([0, 1], repeat=model.num_variables)))
    energies = offset + bits @ linear + ((bits @ upper) * bits).sum(axis=1)
    own = [at for at, label in enumerate(model.variables) if label.startswith("m.")]
    patterns = [np.array(list(model.encode({m: value}).values()))[own] for value in grid]
    return np.array([energies[(bits[:, own] == each).all(axis=1)].min() for each in patterns])


errors = {}
figure, axes = plt.subplots(3, 5, figsize=(14, 7.5), sharex=True, sharey=True, layout="constrained")
for row, (name, (atom, true)) in zip(axes, functions.items(), strict=True):
    for ax, (trial, knobs) in zip(row, trials.items(), strict=True):
        model = atom(method="wolfe", t_bits=2, bits=3, label="f", **knobs).compile()
        least = least_energies(model)
        errors[name, trial] = found, allowed = np.abs(least - true).max(), model.guarantee.error
        ax.plot(grid, true, color="0.6", label="the function")
        ax.plot(grid, least, "o", markersize=3.5, label="least energy")
        note = f"M = {model.weights['f']:.3g}\noff by {found:.2g}, bound {allowed:.2g}"
        ax.text(0.57, 0.96, note, ha="center", va="top", fontsize=9, transform=ax.transAxes)
        ax.set_ylim(-2.5, 7.5)
    row[0].set_ylabel(name)
for top, bottom, trial in zip(axes[0], axes[-1], trials, strict=True):
    top.set_title(trial)
    bottom.set_xlabel("m")
figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
figure.savefig("relu_trial_and_error.png")
print("saved relu_trial_and_error.png")
