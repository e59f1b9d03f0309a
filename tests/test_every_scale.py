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
