"""``Model.tune``: weights and multipliers fitted to a sampler, from its own samples."""
