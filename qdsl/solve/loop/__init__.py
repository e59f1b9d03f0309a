"""A sampler in the loop: many small QUBOs of moves, each built from the samples of the one before."""
