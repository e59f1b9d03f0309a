"""What a machine would lose of a model, which part is to blame, and the remedies."""
