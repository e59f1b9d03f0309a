"""The guarantee of random models at every scale, against their truth in fractions."""

import pytest
from exact_models import FAMILIES, draw, family_of
from oracle import audit

SEEDS = range(20 * len(FAMILIES))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_guarantee_is_never_overstated(family):
    verdicts = {seed: audit(draw(seed)) for seed in SEEDS if family_of(seed) == family}
    assert not {seed: verdict for seed, verdict in verdicts.items() if verdict.outcome == "overstated"}
    assert sum(verdict.outcome == "exact" for verdict in verdicts.values()) >= len(verdicts) / 3


# Limits a few ulps from a grid point, fractions that a zero or a fifteenth digit hides, terms that cancel.
HARD_SEEDS = [1123, 1349, 2328, 2581, 4957, 6530, 6744, 7105, 9429, 10466, 47097, 52861, 56293]


@pytest.mark.parametrize("seed", HARD_SEEDS)
def test_hard_models_are_exact(seed):
    assert audit(draw(seed)).outcome == "exact"
