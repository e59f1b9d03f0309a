"""Random models, tightened and then enumerated."""

from collections import Counter

import exact_models
import linear_models
import tightened_oracle

# The last ones are far from 0, cut a slack to nothing, or have terms that a reduction rounds.
SEEDS = [*range(60), 100101, 100453, 100545, 101708, 102203, 103174, 203163]


def test_integer_programs_keep_every_promise():
    models = [each for each in map(linear_models.audit, range(16)) if each]
    assert sum(len(each._compiled.program.multipliers) > 0 for each in models) >= 3
    assert sum("reduced costs" in repr(each) for each in models) >= 2


def test_models_at_every_scale_keep_every_promise():
    verdicts = {seed: tightened_oracle.audit(exact_models.draw(seed)) for seed in SEEDS}
    assert {seed: each for seed, each in verdicts.items() if each.outcome == "overstated"} == {}
    assert Counter(each.outcome for each in verdicts.values())["exact"] >= 45
