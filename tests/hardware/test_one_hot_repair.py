"""The repair of all one-hot groups at once, against enumeration."""

import itertools

import numpy as np
import pytest
from scipy import sparse

from qdsl.analysis.groups import Groups
from qdsl.weights.one_hot import RepairCost, stay_one_hot

LAYOUTS = {
    "in order": [0, 0, 0, 1, 1, 1, 2, 2, 2],
    "interleaved": [0, 1, 2, 0, 1, 2, 0, 1, 2],
    "uneven, beside free bits": [0, 0, -1, 1, 1, 1, 1, -1, 2, 2],
}


def qubo(group, seed):
    """With no coupling inside a group."""
    rng, size = np.random.default_rng(seed), len(group)
    members = (np.arange(3)[:, None] == np.array(group)).astype(float)
    inside = np.triu(members.T @ members, 1)
    couplings = rng.normal(loc=rng.choice([-1, 0, 2]), size=(size, size)) * (rng.random((size, size)) < 0.8)
    upper = np.triu(couplings, 1) * (1 - inside)
    return Groups(np.arange(3), sparse.csr_array(members)), rng.normal(size=size), upper, inside


def ground_states_are_one_hot(groups, linear, upper):
    x = np.array(list(itertools.product([0, 1], repeat=len(linear))))
    energies = x @ linear + ((x @ upper) * x).sum(axis=1)
    return (groups.members @ x[energies <= energies.min() + 1e-9].T == 1).all()


@pytest.mark.parametrize("group", LAYOUTS.values(), ids=LAYOUTS)
def test_the_least_penalty_holds_and_a_verdict_on_a_lighter_one_is_right(group):
    broken = 0
    for seed in range(25):
        groups, linear, upper, inside = qubo(group, seed)
        cost = RepairCost.of_qubo(groups, linear, sparse.csr_array(upper))
        reward = cost.empty + 1e-6
        coupling = np.maximum(cost.least_coupling(reward, groups.sizes), 0) + 1e-6
        for share in (1.0, 0.2):
            whole = (
                linear - share * reward @ groups.members,
                upper + inside * (share * coupling @ groups.members),
            )
            valid = ground_states_are_one_hot(groups, *whole)
            proven = stay_one_hot(groups, whole[0], sparse.csr_array(whole[1]))
            assert valid >= proven >= (share == 1)
            broken += not valid
    assert broken > 10


def test_the_dense_bound_is_the_sparse_one():
    groups, linear, upper, _ = qubo(LAYOUTS["in order"], 0)
    dense = RepairCost.of_qubo(groups, linear, sparse.csr_array(abs(upper)))
    # One more bit, which is in no group and costs nothing, rules out the dense path.
    wider = Groups(groups.rows, sparse.csr_array(np.pad(groups.members.toarray(), ((0, 0), (0, 1)))))
    listed = RepairCost.of_qubo(wider, np.append(linear, 0), sparse.csr_array(np.pad(abs(upper), (0, 1))))
    assert dense.empty == pytest.approx(listed.empty)
