"""Brute force through the public interface alone."""

import itertools

import numpy as np


def patterns(count, values=(0, 1)):
    return np.array(list(itertools.product(values, repeat=count)), dtype=float).reshape(
        len(values) ** count, count
    )


def energies(model, samples, vartype="BINARY"):
    linear, upper, offset = model.to_arrays(vartype)
    return samples @ linear + ((samples @ upper.toarray()) * samples).sum(axis=1) + offset


def ground_states(model):
    samples = patterns(model.num_variables)
    found = energies(model, samples)
    return model.decode(samples[found <= found.min() + 1e-9])


def least_energies(model, variable, values):
    """For each value of a model's only variable, the least energy over the auxiliary bits."""
    own = [label for label in model.variables if label.startswith(f"{variable}.bit")]
    assert own == model.variables[: len(own)]
    others, least = patterns(model.num_variables - len(own)), []
    for value in values:
        bits = model.encode({variable: value})
        fixed = np.tile([bits[label] for label in own], (len(others), 1))
        least.append(energies(model, np.hstack([fixed, others])).min())
    return np.array(least)
