"""The guarantee of random nested, signed and constrained models, against brute force."""

import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from random_models import DATA, audit, draw_case


@pytest.mark.parametrize("data", DATA)
@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_the_guarantee_is_never_overstated(data, choices):
    audit(choices.draw(st.randoms(use_true_random=False).map(lambda source: draw_case(source, data))))


def test_small_whole_models_are_exact():
    cases = (draw_case(random.Random(seed), "whole") for seed in range(200))
    outcomes = Counter(audit(case) for case in cases if case.plain)
    assert outcomes["exact"] >= max(
        100, 0.95 * (outcomes["exact"] + outcomes["bounded"] + outcomes["unproven"])
    )
