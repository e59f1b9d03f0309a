# %% [markdown]
# # A tour of qdsl
# Run this as a script, or cell by cell in an editor that knows `# %%`.
# In a notebook, drop the `print` to see LaTeX and HTML.

# %%
import dimod
import numpy as np

from qdsl import Binary, Const, OneHot, Placeholder, ReLU

# %% [markdown]
# ## Write the problem
# Pack a bag. Each kilogram over 10 costs a fee, and exactly one of the first three items must go in.

# %%
value, mass = np.array([9, 7, 6, 8, 5, 4]), np.array([6, 4, 3, 5, 3, 2])
x = Binary("x", shape=6)
excess = ReLU(mass @ x - 10, label="excess")
H = -(value @ x) + Placeholder("fee") * excess + Const(OneHot(x[:3]), "just one")
print(H)

# %% [markdown]
# ## Compile it
# The slacks' ranges and all the weights are derived. The guarantee says what that proves.

# %%
unbound = H.compile()
model = unbound.bind(fee=3)
print(model)

# %% [markdown]
# ## Look inside

# %%
print(model.derivation("excess"))

# %%
print(model.terms(variable=x[0]))

# %%
print(model.explain(x[0], x[1]))

# %%
print(model.precision(bits=6))

# %% [markdown]
# ## Solve it
# A solution gives the true value of any expression.

# %%
best = model.solve(seed=0).best
print(best, best[x], f"{best[mass @ x]:g} kg", sep="\n")

# %% [markdown]
# Any dimod sampler works, through `solve` or on the exported model.

# %%
exact = model.decode(dimod.ExactSolver().sample(model.to_bqm()))
print(exact)

# %% [markdown]
# ## Ask what if

# %%
cheap = unbound.bind(fee=1).solve(seed=0).best
forced = model.fix({x[0]: 1}).solve(seed=0).best
print(f"at a fee of 1: {cheap[x]}, {cheap[excess]:g} kg over")
print(f"with item 0:   {forced[x]}, objective {forced.objective:g}")

# %% [markdown]
# A weight of your own is respected, and the guarantee tells you if it is not enough.

# %%
print(model.reweight({"just one": 1}).guarantee)
