"""From a ReLU to a QUBO, pass by pass, as in Sato et al. Its least energy traces the function."""

from pathlib import Path

import dimod
import matplotlib.pyplot as plt
import numpy as np

from qdsl import Real, ReLU

u = Real("u", -2, 2, steps=16)
model = ReLU(-u, method="wolfe", label="f").compile()  # the paper's function is the mirrored one
derivation = model.derivation()
print(model, derivation, f"In sympy: {derivation.hamiltonian}", sep="\n\n")

preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
Path("relu_derivation.tex").write_text(f"{preamble}\n{derivation.to_latex(full=True)}\n\\end{{document}}\n")
print("saved relu_derivation.tex")

M = model.weights["f"]
models = {
    f"derived M = {M:g}": model,
    f"M = {M / 8:g}, too small": model.reweight({"f": M / 8}),
    "2 bits per slack, too coarse": ReLU(-u, method="wolfe", bits=2).compile(),
}


def least_energy(model, value):
    """With u's bits held, try every pattern of the others."""
    bqm = model.to_bqm()
    bqm.fix_variables({bit: on for bit, on in model.encode({u: value}).items() if bit.startswith("u.")})
    return dimod.ExactSolver().sample(bqm).first.energy


grid = np.linspace(-2, 2, 17)
true = np.maximum(0, -grid)
errors = []
print()
figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for ax, (name, each) in zip(axes, models.items(), strict=True):
    least = np.array([least_energy(each, value) for value in grid])
    errors.append(np.abs(least - true).max())
    print(f"{name}: off by {errors[-1]:.3g}, and the guarantee allows {each.guarantee.error:.3g}")
    ax.plot(grid, true, color="0.6", label="max(0, −u)")
    ax.plot(grid, least, "o", markersize=4, label="least energy of the QUBO")
    ax.set(title=name, xlabel="u")
axes[0].legend()
figure.savefig("relu_derivation.png")
print("saved relu_derivation.png")
